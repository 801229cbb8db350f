"""What both networks are made of. Nothing here draws from PyTorch's global random state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from foldwise.core.arrays import Array
from foldwise.core.required import require, require_array

# PyTorch's layers draw their first weights from the global state, unless they are built with no storage.
EMPTY = torch.device("meta")


class Network(nn.Module):
    """Built on `EMPTY`, and then given weights."""

    def first_weights(self, random: np.random.Generator) -> dict[str, Array]:
        weights = {}
        for name, weight in self.named_parameters():
            if weight.ndim > 1:
                first = random.normal(0, weight.shape[1:].numel() ** -0.5, weight.shape)
            else:
                first = np.full(weight.shape, "bias" not in name)
            weights[name] = first.astype(np.float32)
        return weights

    def holding(self, weights: Mapping[str, Array]) -> Self:
        self.load_state_dict({name: torch.tensor(one) for name, one in weights.items()}, assign=True)
        return self

    def check(self, weights: Mapping[str, Array]) -> None:
        wanted = dict(self.named_parameters())
        require(wanted.keys() == weights.keys(), "the weights are of another network")
        for name, weight in wanted.items():
            require_array(weights[name], np.float32, *weight.shape)
            require(np.isfinite(weights[name]).all(), "a weight is not finite")


@dataclass(frozen=True)
class Noise:
    """Dropout, from a fit's own generator. `Noise()` changes nothing."""

    dropout: float = 0.0
    random: np.random.Generator | None = None

    def chosen(self, share: float, *shape: int) -> Tensor:
        assert self.random is not None
        return torch.from_numpy(self.random.random(shape, np.float32) < share)

    def shaken(self, signals: Tensor, lengths: Tensor) -> Tensor:
        """Standardized signals with Gaussian noise added, of twice the dropout as its deviation."""
        if not self.dropout or self.random is None:
            return signals
        draws = torch.from_numpy(self.random.standard_normal(signals.shape, np.float32))
        return signals + 2 * self.dropout * draws * within(lengths, signals.shape[1])[:, :, None]

    def __call__(self, states: Tensor) -> Tensor:
        """Drop the same units at every step of an example, which takes far fewer draws."""
        if not self.dropout:
            return states
        kept = self.chosen(1 - self.dropout, len(states), 1, states.shape[2])
        return states * (kept / (1 - self.dropout)).to(states.dtype)


class BothWays(nn.Module):
    """A residual layer of two LSTMs, one reading each way. Padding does not reach the real steps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, device=EMPTY)
        self.onward = nn.LSTM(width, width // 2, batch_first=True, device=EMPTY)
        self.backward = nn.LSTM(width, width // 2, batch_first=True, device=EMPTY)

    def forward(self, states: Tensor, lengths: Tensor, noise: Noise) -> Tensor:
        # Reversing each example by hand keeps PyTorch's fused LSTM, which packed sequences lose.
        count, steps, _ = states.shape
        mirror = (lengths[:, None] - 1 - torch.arange(steps)) % steps + steps * torch.arange(count)[:, None]

        def flipped(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror.flatten()).view(count, steps, -1)

        normal = self.norm(states)
        both = [self.onward(normal)[0], flipped(self.backward(flipped(normal))[0])]
        return states + noise(torch.cat(both, dim=2))


def padded(arrays: Sequence[Array], spare: int = 0) -> tuple[Tensor, Tensor]:
    """The arrays in one tensor with zeros after each, at least `spare` of them, and their lengths."""
    lengths = [len(array) for array in arrays]
    block = np.zeros((len(arrays), max(lengths) + spare, *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(block, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(block), torch.tensor(lengths)


def within(lengths: Tensor, steps: int) -> Tensor:
    """Examples x steps: True where a step is not padding."""
    return torch.arange(steps) < lengths[:, None]
