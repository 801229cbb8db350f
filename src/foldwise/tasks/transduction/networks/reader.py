"""The transcriber's network: convolutions, then LSTMs, then a token or a blank for each frame."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from foldwise.core.arrays import Array, Rows
from foldwise.tasks.transduction.networks.layers import EMPTY, BothWays, Network, Noise, padded, within
from foldwise.tasks.transduction.tokens import END, UNKNOWN


class Reader(Network):
    def __init__(self, n_features: int, n_tokens: int, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.first = nn.Conv1d(n_features, width, 2 * stride + 1, stride, padding=stride, device=EMPTY)
        self.second = nn.Conv1d(width, width, 3, padding=1, device=EMPTY)
        self.context = BothWays(width)
        self.norm = nn.LayerNorm(width, device=EMPTY)
        self.tokens = nn.Linear(width, n_tokens, device=EMPTY)

    def forward(self, signals: Sequence[Array], noise: Noise) -> tuple[Tensor, Tensor]:
        """Log probabilities as examples x frames x tokens, and each example's number of frames."""
        block, lengths = padded(signals)
        frames = -(-lengths // self.stride)
        states = self.first(noise.shaken(block, lengths).mT).relu()
        states = states * within(frames, states.shape[2])[:, None]
        states = self.context(noise(self.second(states).relu().mT), frames, noise)
        return self.tokens(self.norm(states)).float().log_softmax(2), frames

    def loss(self, signals: Sequence[Array], targets: Sequence[Rows], noise: Noise) -> Tensor:
        scores, frames = self(signals, noise)
        wanted, lengths = padded(targets, spare=1)
        total = functional.ctc_loss(scores.transpose(0, 1), wanted, frames, lengths, END, reduction="sum")
        return total / lengths.clamp(min=1).sum()

    @torch.no_grad()
    def read(self, signals: Sequence[Array]) -> list[list[int]]:
        """Each frame's likeliest token, with runs made one and blanks removed."""
        scores, frames = self(signals, Noise())
        scores[:, :, UNKNOWN] = -torch.inf
        runs = [
            best[:count].unique_consecutive() for best, count in zip(scores.argmax(2), frames, strict=True)
        ]
        return [run[run != END].tolist() for run in runs]
