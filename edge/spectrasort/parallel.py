"""Sharing like work among the processor's cores, in forks, which inherit whatever the work needs."""

import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from spectrasort.errors import SpectrasortError

_MOST_SPREAD = 4  # forks, which is as many as one process can feed
_WORTH_STARTING_S, _WORTH_SENDING_S = 0.05, 0.002
_TRAY_BYTES = 4 << 20

Item = TypeVar("Item")
Result = TypeVar("Result")
_inherited: list[Callable[[Any], Any]] = []


def usable_cores() -> int:
    """Only Linux forks safely, and a fresh interpreter would take longer to start than most work takes."""
    may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return len(os.sched_getaffinity(0)) if may_fork else 1


@contextmanager
def begun(work: Callable[[Item], Result], items: Sequence[Item], forks: int) -> Iterator[Iterator[Result]]:
    """As `map`, but forks start on all the items at once. With no forks, each is done when its result is asked for."""
    if not forks:
        yield map(work, items)
        return
    with _pool(work, forks) as submit:
        futures = list(map(submit, items))
        yield (future.result() for future in futures)


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, with few items in flight. Once the work has proved long enough to pay for them, forks do it."""
    forks, items, spent = min(usable_cores(), _MOST_SPREAD), iter(items), 0.0
    for number, item in enumerate(items):
        started = time.process_time()
        result = work(item)
        spent += time.process_time() - started if number else 0  # the first also loads what it needs
        yield result
        if forks > 1 and spent >= max(_WORTH_STARTING_S, number * _WORTH_SENDING_S):
            yield from _on_trays(work, items, forks)


def _on_trays(work: Callable[[Item], Result], items: Iterator[Item], forks: int) -> Iterator[Result]:
    """An item's arrays go through shared memory, since a pipe would cost about as much as the work."""
    trays, flying = [memoryview(mmap.mmap(-1, _TRAY_BYTES)) for _ in range(forks + 2)], deque[Future[Result]]()

    def unpack(parcel: tuple[int, bytes, list[slice]]) -> Result:
        tray, rest, places = parcel
        return work(pickle.loads(rest, buffers=[trays[tray][place] for place in places]))

    with _pool(unpack, forks) as submit:
        for number, item in enumerate(items):
            if len(flying) == len(trays):
                yield flying.popleft().result()
            flying.append(submit((tray := number % len(trays), *_pack(item, trays[tray]))))
        yield from (future.result() for future in flying)


def _pack(item: object, tray: memoryview) -> tuple[bytes, list[slice]]:
    places: list[slice] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        start, content = -(-places[-1].stop // 64) * 64 if places else 0, buffer.raw()
        if fits := start + len(content) <= len(tray):
            places.append(slice(start, start + len(content)))
            tray[places[-1]] = content
        return not fits

    return pickle.dumps(item, 5, buffer_callback=stays_in_pickle), places


@contextmanager
def _pool(work: Callable[[Item], Result], forks: int) -> Iterator[Callable[[Item], Future[Result]]]:
    """The forks end at once if this process dies, or leaves with an error."""
    watched, held = multiprocessing.Pipe(duplex=False)

    def begin() -> None:
        def end_with_parent() -> None:
            watched.poll(None)
            os._exit(1)

        held.close()
        _inherited[:] = [work]
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too
        threading.Thread(target=end_with_parent, daemon=True).start()

    def submit(item: Item) -> Future[Result]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*fork")  # of other threads, whose locks the work does not touch
            return pool.submit(_do, item)

    with watched, held, ProcessPoolExecutor(forks, multiprocessing.get_context("fork"), begin) as pool:
        try:
            yield submit
        except BrokenExecutor:
            raise SpectrasortError("A helper process was killed, perhaps for lack of memory.") from None
        except BaseException:
            held.close()
            raise


def _do(item: Any) -> Any:
    return _inherited[0](item)
