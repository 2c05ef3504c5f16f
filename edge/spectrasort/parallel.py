"""Sharing a long run of like work among the processor's cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

from spectrasort.errors import SpectrasortError

MOST_WORKERS = 4
_WORTH_STARTING_S, _WORTH_SENDING_S = 0.1, 0.002

Item = TypeVar("Item")
Result = TypeVar("Result")
_inherited: list[Callable[[Any], Any]] = []


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, with few items in flight. Once the work has proved long enough to pay for them, forks do it."""
    # Only Linux forks safely, and a fresh interpreter would take longer to start than most jobs take.
    workers = min(len(os.sched_getaffinity(0)), MOST_WORKERS) if sys.platform == "linux" else 1
    items, spent = iter(items), 0.0
    for number, item in enumerate(items):
        started = time.process_time()
        result = work(item)
        spent += time.process_time() - started if number else 0  # the first also loads what it needs
        yield result
        if workers > 1 and spent >= max(_WORTH_STARTING_S, number * _WORTH_SENDING_S):
            yield from _in_forks(work, items, workers)


def _in_forks(work: Callable[[Item], Result], items: Iterator[Item], workers: int) -> Iterator[Result]:
    flying: deque[Future[Result]] = deque()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (work,)) as pool:
        try:
            for item in items:
                flying.append(pool.submit(_do, item))
                if len(flying) > 2 * workers:
                    yield flying.popleft().result()
            yield from (future.result() for future in flying)
        except BrokenExecutor:
            raise SpectrasortError("A helper process was killed, perhaps for lack of memory.") from None


def _begin(work: Callable[[Any], Any]) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    _inherited.append(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends the pool
    threading.Thread(target=end_with_parent, daemon=True).start()


def _do(item: Any) -> Any:
    return _inherited[0](item)
