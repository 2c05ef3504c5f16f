"""A few numbers in shared memory by which the three processes watch each other. Each has one writer."""

import ctypes
import mmap
import os

BEAT_NS = 10_000_000
"""Every process writes its beat at least this often."""


class Vitals(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in (
            "supervisor_beat",
            "inspection_beat",
            "frame_due",  # inspection: when its reader will have returned, unless it hangs
            "seeing",  # inspection: the setup that it can judge items with, or 0
            "actuation_beat",
            "actuation_pid",  # 0 while nobody holds the pins; a guard that takes them clears it
            "valve_on",
            "ready",
            "realtime",
            "next_item",
            "upcoming",
            "in_flight",
            "drained",
            "beam_empty",
        )
    ]


def create_vitals() -> int:
    descriptor = os.memfd_create("spectrasort-vitals")
    os.ftruncate(descriptor, ctypes.sizeof(Vitals))
    return descriptor


def attach_vitals(descriptor: int) -> Vitals:
    return Vitals.from_buffer(mmap.mmap(descriptor, ctypes.sizeof(Vitals)))
