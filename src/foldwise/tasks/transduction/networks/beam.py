"""Beam search, for a batch of examples at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from foldwise.core.threads import checkpoint
from foldwise.tasks.transduction.tokens import END


def beam_search(
    next_token: Callable[[Tensor, Tensor, Tensor], Tensor], limits: Tensor, size: int
) -> list[list[int]]:
    """For each example, the sequence of at most `limits` tokens with the best mean log probability found.

    The mean counts the end mark; a sum would favour stopping early. `next_token(examples, parents, last)`
    gives log probabilities as examples x beams x tokens. `examples` are those still open, `last` is each
    beam's last token, and `parents` the row that each beam had, flattened, in the call before.
    """
    found: list[list[int]] = [[] for _ in limits]
    examples, parents = torch.arange(len(limits)), torch.arange(len(limits))
    written = torch.full((len(limits), 1, 1), END)
    totals = torch.zeros(len(limits), 1)
    lengths = torch.zeros(len(limits), 1, dtype=torch.long)
    ended = torch.zeros(len(limits), 1, dtype=torch.bool)
    while len(examples):
        checkpoint()
        scores = next_token(examples, parents, written[:, :, -1].contiguous())
        count, beams, n_tokens = scores.shape
        ending = scores[:, :, END].masked_fill(ended, 0)
        scores[ended | (lengths >= limits[examples, None])] = -torch.inf
        scores[:, :, END] = ending
        scores, lengths = totals[:, :, None] + scores, lengths + ~ended
        best = (scores / lengths[:, :, None]).flatten(1).topk(min(size, beams * n_tokens)).indices
        rows, beam, token = torch.arange(count)[:, None], best // n_tokens, best % n_tokens
        totals, lengths = scores[rows, beam, token], lengths[rows, beam]
        written = torch.cat([written[rows, beam], token[:, :, None]], dim=2)
        ended = (token == END) | totals.isneginf()
        going = ~ended.all(1)
        for row in (~going).nonzero()[:, 0]:
            found[examples[row]] = written[row, 0, 1 : lengths[row, 0]].tolist()
        parents = (rows * beams + beam)[going].flatten()
        examples, written, totals, lengths, ended = (
            part[going] for part in (examples, written, totals, lengths, ended)
        )
    return found
