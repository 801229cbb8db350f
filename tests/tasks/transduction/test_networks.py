import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from foldwise.tasks.transduction.networks.attention import Attender  # noqa: E402
from foldwise.tasks.transduction.networks.layers import Noise  # noqa: E402
from foldwise.tasks.transduction.networks.reader import Reader  # noqa: E402


def untrained(network, seed=0):
    return network.holding(network.first_weights(np.random.default_rng(seed))).requires_grad_(False)


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_the_sequence_that_the_training_loss_likes_best(copies, seed):
    network = untrained(Attender(6, 5, 8, copies), seed)
    sources, limits = [np.array([2, 4, 3, 3]), np.array([], np.intp), np.array([4])], [3, 1, 2]
    for source, limit, found in zip(sources, limits, network.translate(sources, limits, 100), strict=True):
        every = [list(one) for size in range(limit + 1) for one in itertools.product([2, 3, 4], repeat=size)]
        assert found == min(every, key=lambda one: network.loss([source], [np.array(one, np.intp)], Noise()))


def test_the_transcribers_loss_sums_over_every_alignment():
    network = untrained(Reader(2, 4, 8, stride=2))
    signal = np.random.default_rng(0).normal(size=(9, 2)).astype(np.float32)
    chances = network([signal], Noise())[0][0].exp().numpy()
    total = sum(
        chances[range(5), path].prod()
        for path in itertools.product(range(4), repeat=5)
        if [token for token, _ in itertools.groupby(path) if token] == [2, 2, 3]
    )
    assert 3 * network.loss([signal], [np.array([2, 2, 3])], Noise()) == pytest.approx(
        -np.log(total), rel=1e-4
    )


@pytest.mark.parametrize("stride", [1, 3])
def test_padding_does_not_reach_a_signals_frames(stride):
    network = untrained(Reader(2, 4, 8, stride))
    network.first.bias += 1
    signals = [np.random.default_rng(0).normal(size=(steps, 2)).astype(np.float32) for steps in (1, 7, 20)]
    for signal, together, count in zip(signals, *network(signals, Noise()), strict=True):
        np.testing.assert_allclose(together[:count], network([signal], Noise())[0][0], atol=1e-5)
