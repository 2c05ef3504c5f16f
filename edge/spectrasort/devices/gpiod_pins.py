"""The kernel's GPIO character device, through gpiod 2."""

import errno
import select
from collections.abc import Mapping, Sequence
from pathlib import Path

import gpiod
from gpiod import line

from spectrasort.devices.gpio import ENCODER, Edge
from spectrasort.devices.settings import GpioSettings, Input, Pin
from spectrasort.errors import DeviceError, some

# By label, because a chip's number differs between boards and between kernels.
_HEADER_CHIPS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835", "tegra234-gpio")
_QUEUE = 1024  # the kernel's largest; its default of 16 overflows in one hiccup
_BIAS = {"none": line.Bias.AS_IS, "up": line.Bias.PULL_UP, "down": line.Bias.PULL_DOWN}
_CURES = {
    errno.EBUSY: "Another program or an overlay holds one of them; `gpioinfo` says which.",
    errno.EACCES: "Run as a user in the chip's group; `spectrasort service install` sets that up.",
}


class GpiodPins:
    def __init__(self, chip: gpiod.Chip, inputs: Mapping[str, Input], outputs: Mapping[str, Pin]) -> None:
        self._offsets = {name: _offset(chip, name, pin) for name, pin in {**inputs, **outputs}.items()}
        self._names = {offset: name for name, offset in self._offsets.items()}
        if len(self._names) < len(self._offsets):
            raise DeviceError("One GPIO line is in the config twice, by number and by name. Give each use its own.")
        self._outputs, self._sequence = list(outputs), dict.fromkeys(self._names, 0)
        # No kernel debounce: it would move the stamps. The tracker debounces.
        settings = {
            name: gpiod.LineSettings(
                direction=line.Direction.INPUT,
                edge_detection=line.Edge.RISING if name == ENCODER else line.Edge.BOTH,
                bias=_BIAS[pin.pull],
                active_low=pin.active == "low",
            )
            for name, pin in inputs.items()
        } | {
            name: gpiod.LineSettings(
                direction=line.Direction.OUTPUT, output_value=line.Value.INACTIVE, active_low=pin.active == "low"
            )
            for name, pin in outputs.items()
        }
        self._request = chip.request_lines(
            {self._offsets[name]: each for name, each in settings.items()}, "spectrasort", event_buffer_size=_QUEUE
        )

    def set(self, name: str, active: bool) -> None:
        self._request.set_value(self._offsets[name], line.Value.ACTIVE if active else line.Value.INACTIVE)

    def level(self, name: str) -> bool:
        return self._request.get_value(self._offsets[name]) is line.Value.ACTIVE

    def wait(self, also: Sequence[int], timeout_s: float) -> list[Edge]:
        edges, ours = list[Edge](), self._request.fd
        while len(edges) < _QUEUE and ours in select.select([ours, *also], [], [], timeout_s)[0]:
            timeout_s = 0
            for event in self._request.read_edge_events():
                offset, rising = event.line_offset, event.event_type is gpiod.EdgeEvent.Type.RISING_EDGE
                lost = event.line_seqno != (self._sequence[offset] + 1) % 2**32
                self._sequence[offset] = event.line_seqno
                edges.append(Edge(self._names[offset], event.timestamp_ns, rising, lost))
        return edges

    def close(self) -> None:
        for name in self._outputs:
            self.set(name, False)
        self._request.release()


def open_pins(settings: GpioSettings, inputs: Mapping[str, Input], outputs: Mapping[str, Pin]) -> GpiodPins:
    try:
        with _find_chip(settings.chip) as chip:
            return GpiodPins(chip, inputs, outputs)
    except OSError as error:
        cure = _CURES.get(error.errno or 0, "")
        raise DeviceError(f"The GPIO pins cannot be claimed: {error.strerror}. {cure}".strip()) from None


def _find_chip(wanted: str | None) -> gpiod.Chip:
    if wanted and wanted.startswith("/"):
        return gpiod.Chip(wanted)
    labels = {}
    for path in sorted(map(str, Path("/dev").glob("gpiochip*"))):
        with gpiod.Chip(path) as chip:
            labels[chip.get_info().label] = path
    for label in [wanted] if wanted else _HEADER_CHIPS:
        if label in labels:
            return gpiod.Chip(labels[label])
    raise DeviceError(
        f"There is no GPIO chip labelled {wanted or ' or '.join(_HEADER_CHIPS)}. "
        f"Set gpio.chip to one that this machine has: {some(list(labels)) or 'it has none'}."
    )


def _offset(chip: gpiod.Chip, name: str, pin: Pin) -> int:
    try:
        return chip.line_offset_from_id(pin.pin)
    except (FileNotFoundError, ValueError):
        raise DeviceError(
            f"{name}: chip {chip.get_info().label} has no line {pin.pin}. `gpioinfo` lists them."
        ) from None
