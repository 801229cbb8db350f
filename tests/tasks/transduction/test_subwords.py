from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.tasks.transduction.subwords import cut, join, learn_merges

MERGES = learn_merges(["the cat, the hat  and « thé » 2024"] * 30, 100)


@settings(derandomize=True, max_examples=300)
@given(st.text() | st.text("the ,_2é\n") | st.just("a" * 80 + " " + "b" * 40 + "-" * 90))
def test_joining_the_pieces_gives_back_any_text(text):
    assert join(cut([text], MERGES)[0]) == text


def test_a_word_is_one_piece_whatever_follows_it_and_digits_stay_apart():
    assert cut(["cat hat", "cat,", "2024"], MERGES) == [["cat ", "hat "], ["cat ", ","], list("2024")]


def test_each_merge_is_of_the_most_frequent_pair_at_its_turn():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abc"), random.integers(1, 7))) for _ in range(1500)]
    merges = learn_merges(words, 25)
    assert len(merges) == 25
    for turn, merge in enumerate(merges):
        counts = Counter(pair for pieces in cut(words, merges[:turn]) for pair in pairwise(pieces))
        assert counts[merge] == max(counts.values())
