"""All real-time set-up."""

import ctypes
import gc
import os
from contextlib import suppress

ACTUATION_PRIORITY, GUARD_PRIORITY, READER_PRIORITY, INSPECTION_PRIORITY = 49, 48, 41, 40
"""All under 50, where the kernel runs the interrupt threads that deliver edges and USB frames."""

_MCL_CURRENT_AND_FUTURE = 3


def raise_priority(priority: int) -> bool:
    """Put the calling thread under SCHED_FIFO, if permitted. Threads that it starts are ordinary again."""
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except OSError:
        return False
    return True


def drop_priority() -> None:
    """Make the calling thread an ordinary one."""
    if os.sched_getparam(0).sched_priority:
        os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))


def forbid_deep_sleep() -> None:
    """If permitted, keep idle cores awake until this process ends. Waking one can take milliseconds."""
    with suppress(OSError):
        os.write(os.open("/dev/cpu_dma_latency", os.O_WRONLY), bytes(4))


def forbid_pauses() -> None:
    """No collector and, if permitted, no page faults. The caller must make no reference cycles from here on."""
    gc.collect()
    gc.freeze()
    gc.disable()
    ctypes.CDLL(None).mlockall(_MCL_CURRENT_AND_FUTURE)
