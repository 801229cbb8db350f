"""Passes over streamed rows. Fits that run side by side share each one."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from functools import partial, reduce
from queue import SimpleQueue
from typing import Any

from foldwise.core.streams import added
from foldwise.core.threads import working
from foldwise.selection.streaming.sources import Chunk, Source

Request = Callable[[Chunk], Any]


def _answered(request: Request, chunk: Chunk) -> Any:
    """One fit's failure must not take the others with it."""
    try:
        return request(chunk)
    except Exception as error:
        return error


def _of_piece(read: Callable[..., Any], requests: Sequence[Request], *given: Any) -> Any:
    return reduce(
        added, ([_answered(request, chunk) for request in requests] for chunk in read(*given)), None
    )


class Passes:
    """Sums are added in the order of the rows, so they do not depend on which worker made them."""

    def __init__(self, source: Source, cluster: Any) -> None:
        self.source, self.cluster, self.count = source, cluster, 0
        self._asked: SimpleQueue[tuple[Request, Future[Any]] | None] | None = None

    def run(self, requests: Sequence[Request]) -> list[Any]:
        """Each request's total, or its error."""
        self.count += 1
        pieces = self.cluster.map(partial(_of_piece, self.source.read, requests), self.source.inputs)
        return list(reduce(added, pieces))

    def total(self, request: Request) -> Any:
        if (asked := self._asked) is None:
            [found] = self.run([request])
        else:
            answer: Future[Any] = Future()
            asked.put((request, answer))
            found = answer.result()
        if isinstance(found, Exception):
            raise found
        return found

    def together(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """Run each task in a thread. A pass starts when every one has asked for it or has finished."""
        asked = SimpleQueue[tuple[Request, Future[Any]] | None]()
        results = [Future[Any]() for _ in tasks]

        def run(task: Callable[[], Any], result: Future[Any]) -> None:
            try:
                with working(1):
                    result.set_result(task())
            except BaseException as error:
                result.set_exception(error)
            asked.put(None)

        self._asked, live, waiting = asked, len(tasks), list[tuple[Request, Future[Any]]]()
        for pair in zip(tasks, results, strict=True):
            threading.Thread(target=copy_context().run, args=(run, *pair), daemon=True).start()
        try:
            while live:
                if message := asked.get():
                    waiting.append(message)
                live -= message is None
                if waiting and len(waiting) == live:
                    for (_, answer), found in zip(
                        waiting, self.run([one for one, _ in waiting]), strict=True
                    ):
                        answer.set_result(found)
                    waiting = []
        finally:
            # After an error or Ctrl-C, the tasks stop at their next pass.
            while live:
                message = waiting.pop() if waiting else asked.get()
                live -= message is None
                if message and not message[1].done():
                    message[1].set_exception(CancelledError())
            self._asked = None
        return [result.result() for result in results]
