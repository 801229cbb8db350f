import numpy as np
import pytest
from scipy.special import log_softmax

from foldwise.losses.likelihoods import log_loss_of


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("size", [1, 300])
def test_value_gradient_and_curvature_agree_with_the_definition(classes, size, rng):
    loss, y, weight = log_loss_of(classes), rng.integers(classes, size=32), rng.random(32)
    scores, nudge = rng.normal(size=(2, 1, loss.outputs, 32)) * [[[[size]]], [[[1e-6]]]]

    def computed(at):
        gradient = at.copy()
        return loss.value_and_gradient(gradient, y + 0.0, weight)[0], gradient

    logs = log_softmax(np.vstack([np.zeros((classes - loss.outputs, 32)), scores[0]]), axis=0)
    (value, gradient), (up, higher), (down, lower) = map(computed, (scores, scores + nudge, scores - nudge))
    assert value == pytest.approx(-weight @ logs[y, np.arange(32)], rel=1e-13)
    assert (up - down) / 2 == pytest.approx(np.vdot(gradient, nudge), rel=1e-5)
    u = loss.coupling(scores)
    bent = (loss.curvature(scores) + u * u) * nudge - u * (u * nudge).sum(axis=1)
    np.testing.assert_allclose((higher - lower) / 2, weight * bent, atol=1e-12)
    np.testing.assert_allclose(loss.probabilities(scores)[0], np.exp(logs), atol=1e-15)
