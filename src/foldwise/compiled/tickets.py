"""Threads that share a kernel's work in phases too short for Python to hand out.

The work is a run of numbered tickets, the same number in each phase. A thread takes the next ticket once all
of the earlier phases are done. Nobody waits for a thread that holds no ticket, so a helper that starts late
or never changes nothing, and neither does the number of threads.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from foldwise.compiled.jit import step
from foldwise.core.arrays import Rows
from foldwise.core.threads import checkpoint, each, thread_count

FINISHED, WAITING = -1, -2
_NEXT, _DONE, _STOP = 0, 16, 32
"""Each counter has a cache line of its own."""
_PATIENCE = 200_000


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def _read(_: Any, counters: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "acquire", 8)

    return types.intp(counters, types.intp), generate


@intrinsic
def _add_one(_: Any, counters: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one = context.get_constant(types.intp, 1)
        return builder.atomic_rmw("add", _counter(context, builder, signature, values), one, "acq_rel")

    return types.intp(counters, types.intp), generate


@intrinsic
def _raise_from(_: Any, counters: Any, at: Any, seen: Any) -> Any:
    """Add one if the counter is still as `seen`, and say whether it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        raised = builder.add(values[2], values[2].type(1))
        counter = _counter(context, builder, signature, values)
        return builder.extract_value(builder.cmpxchg(counter, values[2], raised, "acq_rel", "acquire"), 1)

    return types.boolean(counters, types.intp, types.intp), generate


@step
def take(counters: Rows, per_phase: int) -> int:
    """A ticket, FINISHED, or WAITING once another thread is so slow that it may need this core."""
    for _ in range(_PATIENCE):
        ticket = _read(counters, _NEXT)
        if ticket >= _read(counters, _STOP):
            return FINISHED
        if _read(counters, _DONE) >= ticket - ticket % per_phase and _raise_from(counters, _NEXT, ticket):
            return int(ticket)
    return WAITING


@step
def hand_in(counters: Rows) -> None:
    _add_one(counters, _DONE)


@step
def finish_early(counters: Rows) -> None:
    """No further ticket is given out."""
    counters[_STOP] = 0


def share(work: Callable[[Rows], int], first: int, stop: int, threads: int) -> None:
    """Do some tickets. `work(counters)` takes and hands them in, and returns what ended that."""
    counters = np.zeros(_STOP + 1, np.intp)
    counters[_NEXT], counters[_DONE], counters[_STOP] = first, first, stop

    def take_part(_: int) -> None:
        while work(counters) == WAITING:
            checkpoint()
            time.sleep(1e-5)

    each(take_part, range(min(thread_count(), threads)))
