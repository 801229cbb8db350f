"""The translator's network: LSTMs read the source, and others write the target while attending to it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from foldwise.core.arrays import Rows
from foldwise.tasks.transduction.networks.beam import beam_search
from foldwise.tasks.transduction.networks.layers import EMPTY, BothWays, Network, Noise, padded, within
from foldwise.tasks.transduction.tokens import END, UNKNOWN

_HIDDEN = 0.01
"""The share of tokens that training shows as unknown, so that the network learns what to do with one."""


class Source(NamedTuple):
    """A batch that has been read. `turns` says which occurrence of its token each place is, from 1."""

    tokens: Tensor
    turns: Tensor
    states: Tensor
    padding: Tensor


class Memory(NamedTuple):
    """What writing has left: each LSTM's state, and how often the token at each place has been written."""

    lstms: Sequence[Sequence[Tensor]]
    times: Tensor

    def of(self, rows: Tensor) -> Memory:
        return Memory([tuple(part[:, rows] for part in lstm) for lstm in self.lstms], self.times[rows])


class Writing(nn.Module):
    """A residual LSTM, then a residual look at the source."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.before, self.after = (nn.LayerNorm(width, device=EMPTY) for _ in range(2))
        self.lstm = nn.LSTM(width, width, batch_first=True, device=EMPTY)
        self.query, self.seen = (nn.Linear(width, width, device=EMPTY) for _ in range(2))
        self.heed = nn.Linear(width, 2, device=EMPTY)

    def forward(
        self,
        states: Tensor,
        source: Source,
        hints: Sequence[Tensor],
        memory: Sequence[Tensor] | None,
        noise: Noise,
    ) -> tuple[Tensor, Tensor, Sequence[Tensor]]:
        """New states, attention and memory. Rows of `states` that follow each other may share a source."""
        recalled, kept = self.lstm(self.before(states), memory)
        states = states + noise(recalled)
        width = states.shape[2]
        asking = self.after(states).reshape(len(source.states), -1, width)
        scores = self.query(asking) @ source.states.mT * width**-0.5 + source.padding
        for heed, hint in zip(self.heed(asking).split(1, dim=2), hints, strict=False):
            scores = scores + heed * hint
        attention = scores.softmax(2)
        return states + noise(self.seen(attention @ source.states).view(states.shape)), attention, kept


class Attender(Network):
    """The chance of a token is `gate * softmax(scores) + (1 - gate) * attention on its copies in the source`.

    Only the first `n_written` tokens have scores. One table embeds source and target, and gives the scores.
    """

    def __init__(self, n_tokens: int, n_written: int, width: int, copies: bool) -> None:
        super().__init__()
        self.n_written, self.copies = n_written, copies
        self.tokens = nn.Parameter(torch.empty(n_tokens, width, device=EMPTY))
        self.token_bias = nn.Parameter(torch.empty(n_written, device=EMPTY))
        self.reading = nn.ModuleList(BothWays(width) for _ in range(2))
        self.writing = nn.ModuleList(Writing(width) for _ in range(2))
        self.read, self.written, self.last = (nn.LayerNorm(width, device=EMPTY) for _ in range(3))
        self.spread = nn.Linear(width, 2 * width, device=EMPTY)
        self.gather = nn.Linear(2 * width, width, device=EMPTY)
        self.copied = nn.Linear(width, width, device=EMPTY)
        self.gate = nn.Linear(width, 1, device=EMPTY)

    def loss(self, sources: Sequence[Rows], targets: Sequence[Rows], noise: Noise) -> Tensor:
        source = self._read(sources, noise)
        wanted, lengths = padded(targets, spare=1)
        states, attention, _ = self._write(wanted.roll(1, dims=1), source, None, noise)
        real = within(lengths + 1, wanted.shape[1])
        scores = self._scores(states).flatten(0, 1)
        likely = -functional.cross_entropy(scores, wanted.flatten(), reduction="none").view(wanted.shape)
        if self.copies:
            copied = (attention * (wanted[:, :, None] == source.tokens[:, None])).sum(2)
            gate = self.gate(states)[:, :, 0].float()
            likely = torch.logaddexp(
                functional.logsigmoid(gate) + likely, functional.logsigmoid(-gate) + (copied + 1e-20).log()
            )
        return -likely[real].mean()

    @torch.no_grad()
    def translate(self, sources: Sequence[Rows], limits: Sequence[int], beam_size: int) -> list[list[int]]:
        """Numbers beyond the table are unknown tokens, which can only be copied."""
        whole = self._read(sources, Noise())
        n_tokens = max(self.n_written, int(whole.tokens.max()) + 1) if self.copies else self.n_written
        memory: Memory | None = None

        def next_token(examples: Tensor, parents: Tensor, last: Tensor) -> Tensor:
            nonlocal memory
            source = Source(*(part[examples] for part in whole))
            inherited = memory.of(parents) if memory else None
            states, attention, memory = self._write(last.view(-1, 1), source, inherited, Noise())
            states = states.view(*last.shape, -1)
            chances = functional.pad(self._scores(states).softmax(2), (0, n_tokens - self.n_written))
            if self.copies:
                gate = self.gate(states).sigmoid()
                places = source.tokens[:, None].expand_as(attention)
                chances = (gate * chances).scatter_add(2, places, (1 - gate) * attention)
            scores = chances.clamp(min=1e-30).log()
            scores[:, :, UNKNOWN] = -torch.inf
            return scores

        return beam_search(next_token, torch.tensor(limits), beam_size)

    def _embedded(self, tokens: Tensor, noise: Noise) -> Tensor:
        unknown = tokens >= len(self.tokens)
        if noise.random is not None:
            unknown = noise.chosen(_HIDDEN, *tokens.shape) & (tokens != END)
        vectors = functional.embedding(tokens.masked_fill(unknown, UNKNOWN), self.tokens)
        return noise(vectors * self.tokens.shape[1] ** 0.5 / 4)

    def _read(self, sources: Sequence[Rows], noise: Noise) -> Source:
        tokens, lengths = padded(sources, spare=1)
        states = self._embedded(tokens, noise)
        for layer in self.reading:
            states = layer(states, lengths + 1, noise)
        padding = torch.where(within(lengths + 1, tokens.shape[1]), 0.0, -torch.inf)
        turns = (tokens[:, :, None] == tokens[:, None]).tril().sum(2)
        return Source(tokens, turns[:, None], self.read(states), padding[:, None])

    def _write(
        self, previous: Tensor, source: Source, memory: Memory | None, noise: Noise
    ) -> tuple[Tensor, Tensor, Memory]:
        """`previous` is examples x steps in training, and (examples x beams) x 1 in a search."""
        states, lstms, hints = self._embedded(previous, noise), [], []
        count, places = source.tokens.shape
        same = previous.view(count, -1, 1) == source.tokens[:, None]
        times = same.view(*previous.shape, places).cumsum(1) + (memory.times if memory else 0)
        if self.copies:
            # A small network is slow to learn where it has got to in a copy, so it is told which places are
            # used up and which follow the last token, and is shown the place that token came from.
            real, behind = source.tokens[:, None] != END, source.turns - times.view(same.shape)
            hints = [(real & (behind <= 0)).float(), same.roll(1, dims=2).float()]
            origin = (real & same & (behind == 0)).float()
            states = states + self.copied(origin @ source.states).view(states.shape)
        for number, layer in enumerate(self.writing):
            states, attention, lstm = layer(
                states, source, hints, memory.lstms[number] if memory else None, noise
            )
            lstms.append(lstm)
        states = states + noise(self.gather(self.spread(self.written(states)).relu()))
        return self.last(states), attention, Memory(lstms, times[:, -1:])

    def _scores(self, states: Tensor) -> Tensor:
        return functional.linear(states, self.tokens[: self.n_written], self.token_bias)
