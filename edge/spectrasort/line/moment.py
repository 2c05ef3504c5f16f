"""A time that can be stored, on a machine whose wall clock jumps."""

import time
from functools import cache
from pathlib import Path

from spectrasort.schema import Schema


@cache
def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Moment(Schema):
    unix_s: float
    boot: str
    monotonic_s: float

    @staticmethod
    def now() -> "Moment":
        return Moment(unix_s=time.time(), boot=_boot(), monotonic_s=time.monotonic())

    @property
    def in_this_boot(self) -> bool:
        return self.boot == _boot()

    @property
    def age_s(self) -> float:
        """A Pi has no battery clock, so wall time counts only across a reboot, and never for under the uptime."""
        if self.in_this_boot:
            return time.monotonic() - self.monotonic_s
        return max(time.time() - self.unix_s, time.monotonic())
