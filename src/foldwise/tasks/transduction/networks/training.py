"""The one training loop, and the threads that it runs on."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foldwise.core.arrays import Array, Rows
from foldwise.core.errors import DivergenceError
from foldwise.core.progress import Progress
from foldwise.core.threads import checkpoint, thread_count
from foldwise.tasks.transduction.networks.layers import Network, Noise
from foldwise.tasks.transduction.networks.optimizer import Optimizer
from foldwise.tasks.transduction.schedule import Schedule, rate_at

_TICKS = 1000
_lock = threading.Lock()
_counts_before: list[int] = []


@contextmanager
def own_threads(n_jobs: int | None) -> Iterator[None]:
    """PyTorch's thread count is per thread, but a new thread inherits the last one set anywhere.

    So while calls overlap, each restores what the first of them found.
    """
    threads = thread_count(n_jobs)
    with _lock:
        found = torch.get_num_threads()
        _counts_before.append(_counts_before[0] if _counts_before else found)
        torch.set_num_threads(threads)
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_counts_before.pop())


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Emulated, it is slower than float32."""
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16"))


def train(
    network: Network,
    loss: Callable[[Any, Rows, Noise], Tensor],
    schedule: Schedule,
    learning_rate: float,
    dropout: float,
    random: np.random.Generator,
    progress: Progress,
) -> tuple[dict[str, Array], list[float]]:
    """The weights, and each epoch's mean loss. `loss` gives the mean for a token of some examples."""
    network.holding(network.first_weights(random))
    halved = has_bfloat16()
    optimizer = Optimizer(network, torch.bfloat16 if halved else torch.float32)
    noise, losses = Noise(dropout, random), defaultdict(list)
    progress.total = _TICKS
    for epoch, rows, done in schedule.steps(random):
        checkpoint()
        with torch.enable_grad():
            with torch.autocast("cpu", torch.bfloat16, enabled=halved):
                value = loss(network, rows, noise)
            torch.autograd.backward(value)
        size = optimizer.step(learning_rate * rate_at(done))
        if not math.isfinite(value.item() + size):
            raise DivergenceError(f"Training ran away in epoch {epoch + 1}. Lower learning_rate.")
        losses[epoch].append(value.item())
        progress.advance(int(done * _TICKS) - progress.done)
    progress.advance(_TICKS - progress.done)
    weights = {name: weight.detach().numpy().copy() for name, weight in network.named_parameters()}
    return weights, [float(np.mean(values)) for values in losses.values()]
