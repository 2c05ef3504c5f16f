"""Pins by name and logical level: `True` is active, whichever way the wire is."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib import import_module
from typing import NamedTuple, Protocol

from spectrasort.devices.settings import GpioSettings, Input, Pin
from spectrasort.errors import DeviceError

PHOTO_EYE, ENCODER = "photo_eye", "encoder"


class Edge(NamedTuple):
    name: str
    time_ns: int
    """On the monotonic clock."""
    active: bool
    after_loss: bool = False
    """Edges of this pin were lost just before this one."""


class Pins(Protocol):
    """Outputs are inactive from the moment they are claimed. The encoder reports only its edges to active."""

    def set(self, name: str, active: bool) -> None: ...

    def level(self, name: str) -> bool: ...

    def wait(self, also: Sequence[int], timeout_s: float) -> list[Edge]:
        """Sleep until an edge comes, one of the descriptors `also` is readable, or time is up."""

    def close(self) -> None:
        """Make every output inactive, and let the pins go."""


class Driver(NamedTuple):
    module: str
    most_ticks_per_second: int
    """The fastest encoder that is trusted."""


DRIVERS = {
    "gpiod": Driver("spectrasort.devices.gpiod_pins", 10_000),
    "rpi-gpio": Driver("spectrasort.devices.rpi_gpio_pins", 500),
    "simulated": Driver("spectrasort.simulation.pins", 10_000),
}


def open_pins(settings: GpioSettings, inputs: Mapping[str, Input], outputs: Mapping[str, Pin]) -> Pins:
    pins: Pins = import_module(DRIVERS[settings.driver].module).open_pins(settings, inputs, outputs)
    return pins


def switch_off(settings: GpioSettings, outputs: Mapping[str, Pin], patience_s: float = 1.0) -> None:
    """Claim outputs as inactive. A Pi keeps driving a pin after its owner dies, and the owner may still be dying."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            with closing(open_pins(settings, {}, outputs)):
                return
        except DeviceError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.002)
