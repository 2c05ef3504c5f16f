"""The lamp and the shutter, and how long the lamp has been warm."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spectrasort.devices.gpio import open_pins
from spectrasort.files import write_bytes
from spectrasort.line.config import Config
from spectrasort.line.moment import Moment


class Optics:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._pins = open_pins(config.gpio, {}, config.optics) if config.optics else None
        self._lit = Moment.now() if config.gpio.lamp else self._first_start()
        self._set("lamp", True)

    @property
    def warming_s(self) -> float:
        """How much of the warm-up is left."""
        return max(60 * self._config.references.warm_up_minutes - self._lit.age_s, 0)

    @contextmanager
    def darkness(self) -> Iterator[None]:
        """Shut the shutter or, failing that, put out the lamp. With neither, the operator blocks the beam."""
        name, dark = ("shutter", True) if self._config.gpio.shutter else ("lamp", False)
        settle_s = self._config.references.settle_ms / 1000 if self._pins else 0
        self._set(name, dark)
        try:
            time.sleep(settle_s)
            yield
        finally:
            self._set(name, not dark)
            if name == "lamp" and self._pins:
                self._lit = Moment.now()
            time.sleep(settle_s)

    def close(self) -> None:
        if self._pins:
            self._pins.close()

    def _set(self, name: str, active: bool) -> None:
        if self._pins and name in self._config.optics:
            self._pins.set(name, active)

    def _first_start(self) -> Moment:
        """A lamp that we do not switch is taken to be lit since the service first ran in this boot."""
        path = self._config.state / "lamp.json"
        with suppress(OSError, ValueError):
            if (lit := Moment.model_validate_json(path.read_bytes())).in_this_boot:
                return lit
        lit = Moment.now()
        with suppress(OSError):
            write_bytes(path, lit.model_dump_json().encode())
        return lit
