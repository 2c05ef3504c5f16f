"""The firmware of a Maya2000Pro or NIRQuest512: commands in, bytes out on two endpoints.

It exposes without pause and keeps its oldest frames, which is the worst that a real one could do.
"""

import struct
import threading
import time
from collections import deque
from typing import NamedTuple

import numpy as np

COMMANDS, REPLIES, FRAMES = 0x01, 0x81, 0x82
VENDOR = 0x2457


class Kind(NamedTuple):
    product: int
    pixels: int
    exposure_unit_ns: int
    inverted_bits: int
    polynomial: tuple[float, ...]


MAYA = Kind(0x102A, 2304, 1000, 0, (195.0, 0.47, -1.8e-5, -1.5e-9))
NIRQUEST = Kind(0x1026, 512, 1_000_000, 0x8000, (895.0, 1.68, -1.3e-4, -2e-8))


class Ocean:
    """`light(start_ns, end_ns)` gives an exposure's counts."""

    def __init__(self, kind, light, serial="EMU001", depth=2):
        self.kind, self.light, self.depth = kind, light, depth
        self.wavelengths = np.polyval(kind.polynomial[::-1], np.arange(kind.pixels))
        self.slots = {0: serial} | {n: repr(value) for n, value in enumerate(kind.polynomial, 1)}
        self.exposure_ns, self.trigger, self.cooler_on, self.setpoint_c = 100_000_000, 0, False, None
        self.hung, self.resets, self.damage = False, 0, deque()
        self._changed, self._replies, self._held, self._asked = threading.Condition(), deque(), deque(), 0
        self._exposing = (now := time.monotonic_ns(), now + self.exposure_ns)

    def command(self, content):
        with self._changed:
            self._expose()
            match content[0]:
                case 0x02:  # the exposure that is under way keeps its old length
                    self.exposure_ns = struct.unpack_from("<I", content, 1)[0] * self.kind.exposure_unit_ns
                case 0x05:
                    self._replies.append(content[:2] + self.slots.get(content[1], "").encode().ljust(15, b"\0"))
                case 0x09:
                    self._asked += 1
                case 0x0A:
                    self.trigger = content[1]
                    if self.trigger:
                        self._held.clear()
                case 0x71:
                    self.cooler_on = bool(content[1])
                case 0x72:
                    self._replies.append(struct.pack("<h", round(10 * self.setpoint_c) if self.cooler_on else 250))
                case 0x73:
                    self.setpoint_c = struct.unpack_from("<h", content, 1)[0] / 10
                case 0xFE:
                    self._replies.append(bytes(14) + b"\x80\0")
            self._changed.notify_all()

    def fire_trigger(self):
        start = time.monotonic_ns()
        time.sleep(self.exposure_ns / 1e9)
        with self._changed:
            self._held.append((start, start + self.exposure_ns))
            self._changed.notify_all()

    def read(self, endpoint, timeout_s):
        """`None` after a time-out. The frame that was asked for still comes, to a later read."""
        deadline = time.monotonic() + timeout_s
        with self._changed:
            while True:
                self._expose()
                if endpoint == REPLIES and self._replies:
                    return self._replies.popleft()
                if endpoint == FRAMES and self._asked and self._held and not self.hung:
                    self._asked -= 1
                    counts = np.clip(self.light(*self._held.popleft()), 0, 65535).round().astype("<u2")
                    frame = (counts ^ self.kind.inverted_bits).astype("<u2").tobytes() + b"\x69"
                    return self.damage.popleft()(frame) if self.damage else frame
                if (left_s := deadline - time.monotonic()) <= 0:
                    return None
                next_frame_s = (self._exposing[1] - time.monotonic_ns()) / 1e9
                self._changed.wait(min(left_s, next_frame_s) if endpoint == FRAMES and self._asked else left_s)

    def _expose(self):
        while (end := self._exposing[1]) <= time.monotonic_ns():
            if not self.trigger and len(self._held) < self.depth:
                self._held.append(self._exposing)
            self._exposing = (end, end + self.exposure_ns)
