"""Byte-pair encoding: cut text into frequent pieces of words, and join the pieces back without loss."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

Pair = tuple[str, str]

# Every word is given one space at its end, so that it is the same piece before a comma as before a word.
_LETTER = r"[^\W\d_]"
_OPEN_END = re.compile(rf"(?<={_LETTER})(?!{_LETTER}| {_LETTER})")
_ADDED_SPACE = re.compile(rf"(?<={_LETTER}) (?!{_LETTER})")
# A digit stands alone: the pieces of numbers would each be too rare to learn.
_CHUNK = re.compile(rf"{_LETTER}{{1,40}} ?|\d|[\W_]{{1,40}}")
_RAREST = 20


def _chunks(text: str) -> list[str]:
    return _CHUNK.findall(_OPEN_END.sub(" ", text))


def _merged(pieces: Sequence[str], pair: Pair) -> list[str]:
    merged: list[str] = []
    for piece in pieces:
        if piece == pair[1] and merged and merged[-1] == pair[0]:
            merged[-1] += piece
        else:
            merged.append(piece)
    return merged


def learn_merges(texts: Iterable[str], most: int) -> list[Pair]:
    """Merge the most frequent pair of neighbours, again and again. Ties go to the first in sort order."""
    chunks = Counter(chunk for text in texts for chunk in _chunks(text))
    words, repeats = [list(chunk) for chunk in chunks], list(chunks.values())
    counts: Counter[Pair] = Counter()
    holders: defaultdict[Pair, set[int]] = defaultdict(set)

    def count(word: int, sign: int) -> list[Pair]:
        pairs = list(pairwise(words[word]))
        for pair in pairs:
            counts[pair] += sign * repeats[word]
            holders[pair].add(word)
        return pairs

    for word in range(len(words)):
        count(word, 1)
    queue = sorted((-times, pair) for pair, times in counts.items())
    merges: list[Pair] = []
    while queue and len(merges) < most and -queue[0][0] >= _RAREST:
        queued, best = heapq.heappop(queue)
        if -queued != counts[best]:
            continue
        merges.append(best)
        changed: set[Pair] = set()
        for word in holders.pop(best):
            changed.update(count(word, -1))
            words[word] = _merged(words[word], best)
            changed.update(count(word, 1))
        for pair in changed:
            heapq.heappush(queue, (-counts[pair], pair))
    return merges


def cut(texts: Iterable[str], merges: Sequence[Pair]) -> list[list[str]]:
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    known: dict[str, list[str]] = {}

    def pieces_of(chunk: str) -> list[str]:
        if chunk not in known:
            pieces = list(chunk)
            while pairs := [pair for pair in pairwise(pieces) if pair in ranks]:
                pieces = _merged(pieces, min(pairs, key=ranks.__getitem__))
            known[chunk] = pieces
        return known[chunk]

    return [[piece for chunk in _chunks(text) for piece in pieces_of(chunk)] for text in texts]


def join(pieces: Iterable[str]) -> str:
    return _ADDED_SPACE.sub("", "".join(pieces))
