"""The RPi.GPIO API, as offered by RPi.GPIO, rpi-lgpio and Jetson.GPIO.

It has no timestamps, so edges are stamped when the library's thread calls back, and no count of lost edges.
"""

import select
import socket
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from spectrasort.devices.gpio import ENCODER, Edge
from spectrasort.devices.settings import GpioSettings, Input, Pin
from spectrasort.errors import DeviceError

_BOUNCE_NS = 2_000_000


class RpiGpioPins:
    def __init__(
        self, api: Any, settings: GpioSettings, inputs: Mapping[str, Input], outputs: Mapping[str, Pin]
    ) -> None:
        self._api, self._pins, self._outputs = api, {**inputs, **outputs}, list(outputs)
        self._edges: deque[Edge] = deque()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        api.setwarnings(False)
        api.setmode(api.BCM if settings.numbering == "bcm" else api.BOARD)
        for output in outputs.values():
            api.setup(output.pin, api.OUT, initial=int(output.active == "low"))
        for pin in inputs.values():
            api.setup(
                pin.pin, api.IN, pull_up_down={"none": api.PUD_OFF, "up": api.PUD_UP, "down": api.PUD_DOWN}[pin.pull]
            )
        self._latest = {name: Edge(name, 0, self.level(name)) for name in inputs}
        for name, pin in inputs.items():
            edge = api.BOTH if name != ENCODER else api.FALLING if pin.active == "low" else api.RISING
            api.add_event_detect(pin.pin, edge, callback=partial(self._on_edge, name))

    def set(self, name: str, active: bool) -> None:
        self._api.output(self._pins[name].pin, int(active != (self._pins[name].active == "low")))

    def level(self, name: str) -> bool:
        return bool(self._api.input(self._pins[name].pin)) != (self._pins[name].active == "low")

    def wait(self, also: Sequence[int], timeout_s: float) -> list[Edge]:
        if (bell := self._bell.fileno()) in select.select([bell, *also], [], [], timeout_s)[0]:
            self._bell.recv(4096)
        return [self._edges.popleft() for _ in range(len(self._edges))]

    def close(self) -> None:
        for name in self._outputs:
            self.set(name, False)
        self._api.cleanup([pin.pin for pin in self._pins.values()])
        self._bell.close()
        self._ringer.close()

    def _on_edge(self, name: str, _channel: int) -> None:
        """Runs on the library's thread. The same level twice is a bounce if they are close, and a loss if not."""
        now, latest = time.monotonic_ns(), self._latest[name]
        active = name == ENCODER or self.level(name)
        lost = name != ENCODER and active == latest.active
        if lost and now - latest.time_ns < _BOUNCE_NS:
            return
        self._latest[name] = Edge(name, now, active, lost)
        self._edges.append(self._latest[name])
        with suppress(OSError):
            self._ringer.send(b".")


def open_pins(settings: GpioSettings, inputs: Mapping[str, Input], outputs: Mapping[str, Pin]) -> RpiGpioPins:
    try:
        api = import_module("RPi.GPIO")  # the name under which all three install themselves
        if hasattr(api, "JETSON_INFO") and any(pin.pull != "none" for pin in inputs.values()):
            raise DeviceError("Jetson.GPIO ignores pull settings. Fit a resistor, and take `pull` out of the config.")
        return RpiGpioPins(api, settings, inputs, outputs)
    except DeviceError:
        raise
    except ImportError:
        raise DeviceError(
            'gpio.driver = "rpi-gpio" needs `pip install rpi-lgpio`, or Jetson.GPIO on a Jetson.'
        ) from None
    except Exception as error:  # the three libraries share no error class
        raise DeviceError(
            f"The GPIO pins cannot be claimed: {error}. The original RPi.GPIO fails on a Pi 5 and from kernel 6.6; "
            'replace it with rpi-lgpio, or use gpio.driver = "gpiod".'
        ) from None
