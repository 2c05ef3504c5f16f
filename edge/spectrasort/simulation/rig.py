"""The folder that the simulated devices share: the plan of the machine, its conditions, and what its pins did.

The machine is a function of time and of its pins' history, so every process works it out for itself, and there is
no process to keep alive. A pin is a file of timed levels: like a Pi's, it stays as it is when its owner dies.
"""

import os
import struct
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from spectrasort.schema import Schema

_RECORD = struct.Struct("<qq")


class Valve(Schema):
    pin: str
    distance_mm: float
    lag_ms: float
    pulse_ms: float


class BeltPlan(Schema):
    speed_mm_s: float
    speeds: tuple[tuple[float, float], ...]
    """Seconds and shares of the speed, repeated."""
    pitch_mm: float
    item_mm: float
    eye_to_beam_mm: float
    beam_mm: float
    jet_mm: float
    mm_per_tick: float | None


class Plan(Schema):
    start_ns: int
    seed: int
    items: int | None
    belt: BeltPlan | None
    fetch_ms: float
    """How long an indexed feeder takes to bring the next item."""
    pins: dict[str, str]
    """The wire that each output is on."""
    valves: dict[str, Valve]
    fallback: str
    shot_noise: bool
    round_counts: bool
    labels: tuple[str, ...]
    """Of the rows, in the order in which they are fed."""


class Conditions(Schema):
    """What a test or a benchmark may do to the running machine."""

    spectrometer: Literal["working", "unplugged", "hung", "garbage", "short", "repeating"] = "working"
    light: float = 1.0
    active_inputs: tuple[str, ...] = ()
    shift_nm: float = 0.0
    """How far the instrument's wavelengths are off. No reference shows that."""
    loads: tuple[tuple[int, str | None], ...] = ()
    """From each of these items on, the hopper holds only this class, or all of them again."""


class PinHistory:
    """The times at which a pin went active, inactive, active and so on."""

    def __init__(self, path: Path) -> None:
        self._file, self._read = path.open("a+b", buffering=0), 0
        self._changes: list[int] = []

    def write(self, active: bool) -> None:
        self._file.write(_RECORD.pack(time.monotonic_ns(), active))

    @property
    def changes(self) -> list[int]:
        while content := os.pread(self._file.fileno(), 256 * _RECORD.size, self._read):
            self._read += len(content)
            for time_ns, active in _RECORD.iter_unpack(content):
                if active != len(self._changes) % 2:
                    self._changes.append(time_ns)
        return self._changes

    @property
    def active(self) -> bool:
        return len(self.changes) % 2 == 1

    def __del__(self) -> None:
        self._file.close()


class Rig:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.plan = Plan.model_validate_json((self.folder / "plan.json").read_bytes())
        self._conditions, self._version = Conditions(), (0, 0)
        self._conditions_path = str(self.folder / "conditions.json")

    def pin(self, name: str) -> PinHistory:
        return PinHistory(self.folder / f"pin-{self.plan.pins.get(name, 'unwired')}")

    def row_of(self, item: int, conditions: Conditions) -> int:
        """Which spectrum the `item`-th item has."""
        labels = self.plan.labels
        if label := next((label for first, label in reversed(conditions.loads) if first <= item), None):
            rows = [row for row, each in enumerate(labels) if each == label]
            return rows[item % len(rows)]
        return item % len(labels)

    @property
    def conditions(self) -> Conditions:
        with suppress(FileNotFoundError):
            status = os.stat(self._conditions_path)  # noqa: PTH116
            if (version := (status.st_ino, status.st_mtime_ns)) != self._version:
                self._version = version
                self._conditions = Conditions.model_validate_json(Path(self._conditions_path).read_bytes())
        return self._conditions

    @conditions.setter
    def conditions(self, conditions: Conditions) -> None:
        (draft := self.folder / "conditions.draft").write_text(conditions.model_dump_json())
        draft.replace(self._conditions_path)
