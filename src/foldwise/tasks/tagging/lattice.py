"""The forward-backward and Viterbi recursions of a linear chain.

A tagging y of a sentence scores sum_t state[t, y_t] + sum_t transition[y_(t-1), y_t], where state[t, k] adds
up the weights of word t's features for tag k. A word costs tags^2, plus its features' weights. Rows over the
tags are padded to whole vectors.
"""

from typing import NamedTuple

import numpy as np

from foldwise.compiled.elementary import exp, larger
from foldwise.compiled.jit import kernel, step
from foldwise.compiled.runs import add_multiple
from foldwise.compiled.vector import (
    DOUBLES,
    cell,
    least,
    load,
    multiply_add,
    put,
    splat,
    store,
    total,
)
from foldwise.core.arrays import Floats, Rows
from foldwise.tasks.tagging.sentences import Sentences

# Numba takes longer to recognize named tuples than to tag a sentence, so kernels are given plain ones.
type Text = tuple[Rows, ...]
"""The fields of `Sentences`."""
type Chain = tuple[Rows, Rows, Floats, Floats]
"""The fields of `Pairs`, their weights, and a tags x tags matrix."""


class Pairs(NamedTuple):
    """The (feature, tag) pairs with a weight. Feature f has tags[first[f]:first[f + 1]], sorted."""

    first: Rows
    tags: Rows


class Links(NamedTuple):
    """A tags x tags matrix and its transpose, flat, in rows of `width` cells."""

    onward: Floats
    back: Floats
    tags: int
    width: int


@kernel
def _named(text: Text, chain: Chain) -> tuple[Sentences, Pairs, Floats, Links]:
    first, pair_tags, weights, matrix = chain
    tags = len(matrix)
    width = (tags + DOUBLES - 1) // DOUBLES * DOUBLES
    onward, back = np.zeros(tags * width), np.zeros(tags * width)
    for before in range(tags):
        for after in range(tags):
            onward[before * width + after] = back[after * width + before] = matrix[before, after]
    return Sentences(*text), Pairs(first, pair_tags), weights, Links(onward, back, tags, width)


@step
def _longest(sentences: Sentences, start: int, stop: int) -> int:
    longest = 0
    for sentence in range(start, stop):
        longest = max(longest, sentences.first_word[sentence + 1] - sentences.first_word[sentence])
    return longest


@step
def _score_words(
    sentences: Sentences, first: int, length: int, pairs: Pairs, weights: Floats, links: Links, state: Floats
) -> None:
    for t in range(length):
        row = t * links.width
        for at in range(row, row + links.width, DOUBLES):
            store(state, at, splat(0.0))
        for at in range(row + links.tags, row + links.width):
            put(state, at, -1e300)
        for at in range(
            cell(sentences.first_feature, first + t), cell(sentences.first_feature, first + t + 1)
        ):
            feature = cell(sentences.features, at)
            if feature < 0:
                continue
            start, stop = cell(pairs.first, feature), cell(pairs.first, feature + 1)
            if stop - start == links.tags:
                add_multiple(1.0, weights, start, state, row, links.tags)
            else:
                for pair in range(start, stop):
                    to = row + cell(pairs.tags, pair)
                    put(state, to, cell(state, to) + cell(weights, pair))


@step
def _exponentiate(state: Floats, length: int, width: int) -> float:
    """In place, after each row's largest is taken from it. Returns the sum of those."""
    taken = 0.0
    for row in range(0, length * width, width):
        lanes = load(state, row)
        for at in range(row + DOUBLES, row + width, DOUBLES):
            lanes = larger(lanes, load(state, at))
        top = -least(0.0 - lanes)
        for at in range(row, row + width, DOUBLES):
            store(state, at, exp(load(state, at) - top))
        taken += top
    return taken


@step
def _times(vector: Floats, row: int, matrix: Floats, column: int, links: Links) -> Floats:
    """One vector's worth of the columns of vector[row:] @ matrix."""
    lanes = splat(0.0)
    for tag in range(links.tags):
        lanes = multiply_add(cell(vector, row + tag), load(matrix, tag * links.width + column), lanes)
    return lanes  # type: ignore[no-any-return]


@step
def _forward(state: Floats, length: int, links: Links, alpha: Floats) -> float:
    """alpha[t] = P(y_t | words to t). `state` is rescaled to match. Returns the log of the partition sum."""
    width, log_sum = links.width, 0.0
    for row in range(0, length * width, width):
        sums = splat(0.0)
        for column in range(0, width, DOUBLES):
            lanes = load(state, row + column)
            if row:
                lanes *= _times(alpha, row - width, links.onward, column, links)
            store(alpha, row + column, lanes)
            sums += lanes
        scale = 1 / total(sums)
        for at in range(row, row + width, DOUBLES):
            store(alpha, at, load(alpha, at) * scale)
            store(state, at, load(state, at) * scale)
        log_sum -= np.log(scale)
    return log_sum


@step
def _backward(state: Floats, length: int, links: Links, alpha: Floats, marginals: Floats) -> None:
    """`state` is multiplied by beta, so P(y_(t-1) = i, y_t = j) = alpha[t - 1, i] link[i, j] state[t, j]."""
    width = links.width
    for t in range(length - 1, -1, -1):
        for column in range(0, width, DOUBLES):
            at = t * width + column
            beta = (
                splat(1.0) if t == length - 1 else _times(state, (t + 1) * width, links.back, column, links)
            )
            store(state, at, load(state, at) * beta)
            store(marginals, at, load(alpha, at) * beta)


@step
def _count_links(state: Floats, length: int, links: Links, alpha: Floats, counts: Floats) -> None:
    width = links.width
    for tag in range(links.tags):
        for column in range(0, width, DOUBLES):
            lanes = load(counts, tag * width + column)
            for t in range(1, length):
                lanes = multiply_add(
                    cell(alpha, (t - 1) * width + tag), load(state, t * width + column), lanes
                )
            store(counts, tag * width + column, lanes)


@step
def _count_pairs(
    sentences: Sentences,
    first: int,
    length: int,
    pairs: Pairs,
    links: Links,
    marginals: Floats,
    counts: Floats,
) -> None:
    for t in range(length):
        row = t * links.width
        for at in range(
            cell(sentences.first_feature, first + t), cell(sentences.first_feature, first + t + 1)
        ):
            feature = cell(sentences.features, at)
            start, stop = cell(pairs.first, feature), cell(pairs.first, feature + 1)
            if stop - start == links.tags:
                add_multiple(1.0, marginals, row, counts, start, links.tags)
            else:
                for pair in range(start, stop):
                    put(counts, pair, cell(counts, pair) + cell(marginals, row + cell(pairs.tags, pair)))


@kernel
def expected_counts(text: Text, start: int, stop: int, chain: Chain) -> tuple[float, Floats, Floats]:
    """Over some training sentences: the log partition sums, and the expected count of each pair and link.

    The chain's matrix is exp(transition), and the links' counts are yet to be multiplied by that.
    """
    sentences, pairs, weights, links = _named(text, chain)
    size, log_sum = _longest(sentences, start, stop) * links.width, 0.0
    state, alpha, marginals = np.empty(size), np.empty(size), np.empty(size)
    of_pairs, of_links = np.zeros(len(weights)), np.zeros(len(links.onward))
    for sentence in range(start, stop):
        first = sentences.first_word[sentence]
        length = sentences.first_word[sentence + 1] - first
        _score_words(sentences, first, length, pairs, weights, links, state)
        log_sum += _exponentiate(state, length, links.width)
        log_sum += _forward(state, length, links, alpha)
        _backward(state, length, links, alpha, marginals)
        _count_links(state, length, links, alpha, of_links)
        _count_pairs(sentences, first, length, pairs, links, marginals, of_pairs)
    return log_sum, of_pairs, of_links


@kernel
def fill_marginals(text: Text, start: int, stop: int, chain: Chain, out: Floats) -> None:
    """out[word, tag] = P(tag | the word's sentence). The chain's matrix is exp(transition)."""
    sentences, pairs, weights, links = _named(text, chain)
    size = _longest(sentences, start, stop) * links.width
    state, alpha = np.empty(size), np.empty(size)
    for sentence in range(start, stop):
        first = sentences.first_word[sentence]
        length = sentences.first_word[sentence + 1] - first
        _score_words(sentences, first, length, pairs, weights, links, state)
        _exponentiate(state, length, links.width)
        _forward(state, length, links, alpha)
        _backward(state, length, links, alpha, alpha)
        for t in range(length):
            for tag in range(links.tags):
                out[first + t, tag] = alpha[t * links.width + tag]


@step
def _add_best_paths(state: Floats, length: int, links: Links) -> None:
    """state[t, k] becomes the score of the best tagging up to t that ends in k."""
    width = links.width
    for row in range(width, length * width, width):
        for column in range(0, width, DOUBLES):
            best = splat(-np.inf)
            for tag in range(links.tags):
                best = larger(best, load(links.onward, tag * width + column) + cell(state, row - width + tag))
            store(state, row + column, load(state, row + column) + best)


@kernel
def fill_best_tags(text: Text, start: int, stop: int, chain: Chain, out: Rows) -> None:
    """Viterbi's tagging, in which a tie goes to the first tag. The chain's matrix is the transitions."""
    sentences, pairs, weights, links = _named(text, chain)
    state = np.empty(_longest(sentences, start, stop) * links.width)
    for sentence in range(start, stop):
        first = sentences.first_word[sentence]
        length = sentences.first_word[sentence + 1] - first
        _score_words(sentences, first, length, pairs, weights, links, state)
        _add_best_paths(state, length, links)
        for t in range(length - 1, -1, -1):
            best, chosen = -np.inf, 0
            for tag in range(links.tags):
                score = cell(state, t * links.width + tag)
                if t < length - 1:
                    score += cell(links.back, out[first + t + 1] * links.width + tag)
                if score > best:
                    best, chosen = score, tag
            out[first + t] = chosen
