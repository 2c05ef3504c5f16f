"""Both drivers against doubles of their libraries. `make test-system` runs gpiod against the kernel."""

import errno
import os
import sys
from contextlib import closing, nullcontext
from types import SimpleNamespace

import gpiod
import pytest
from gpiod.line import Edge, Value

from spectrasort.devices import gpiod_pins
from spectrasort.devices.gpio import open_pins
from spectrasort.devices.settings import GpioSettings, Input, Pin
from spectrasort.errors import DeviceError

INPUTS = {"photo_eye": Input(pin=17, active="low", pull="up"), "encoder": Input(pin=18)}
OUTPUTS = {"relay": Pin(pin=5, active="low"), "valve": Pin(pin=6)}


def opened(inputs=INPUTS, **settings):
    return closing(open_pins(GpioSettings(photo_eye=INPUTS["photo_eye"], **settings), inputs, OUTPUTS))


class Chip(nullcontext):
    """A chip and its one request. `wires` has each voltage that each output has had."""

    def __init__(self, label):
        super().__init__(self)
        self.label, self.wires, self.events, self.busy = label, {}, [], False

    def get_info(self):
        return self

    def line_offset_from_id(self, pin):
        return int(str(pin).removeprefix("GPIO"))

    def request_lines(self, lines, consumer, event_buffer_size):
        if self.busy:
            raise OSError(errno.EBUSY, "Device or resource busy")
        self.lines, self.fd = lines, os.eventfd(0)
        for offset, line in lines.items():
            if line.direction is gpiod.line.Direction.OUTPUT:
                self.set_value(offset, line.output_value)
        return self

    def set_value(self, offset, value):
        self.wires.setdefault(offset, []).append((value is Value.ACTIVE) != self.lines[offset].active_low)

    def read_edge_events(self):
        os.eventfd_read(self.fd)
        return self.events

    def release(self):
        os.close(self.fd)


@pytest.fixture
def chip(monkeypatch):
    chips = {"/dev/gpiochip0": Chip("gpio-brcmstb"), "/dev/gpiochip4": Chip("pinctrl-rp1")}
    monkeypatch.setattr(gpiod_pins, "Path", lambda _: SimpleNamespace(glob=lambda _: chips))
    monkeypatch.setattr(gpiod, "Chip", chips.get)
    return chips["/dev/gpiochip4"]


def test_gpiod_finds_the_chip_by_label_and_never_glitches_an_output(chip):
    with opened() as pins:
        pins.set("relay", True)
    assert chip.wires == {5: [True, False, True], 6: [False, False]}
    assert not chip.lines[17].debounce_period
    assert (chip.lines[17].edge_detection, chip.lines[18].edge_detection) == (Edge.BOTH, Edge.RISING)


def test_gpiod_keeps_the_kernels_stamps_and_sees_a_gap_in_its_numbers(chip):
    rising, falling = 1, 2
    events = [(rising, 100, 17, 1, 1), (rising, 200, 18, 2, 1), (falling, 300, 17, 5, 4)]
    chip.events = [gpiod.EdgeEvent(*event) for event in events]
    with opened() as pins:
        os.eventfd_write(chip.fd, 1)
        edges = pins.wait((), 1)
    assert edges == [("photo_eye", 100, True, False), ("encoder", 200, True, False), ("photo_eye", 300, False, True)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"chip": "tegra234-gpio"}, "this machine has: gpio-brcmstb, pinctrl-rp1"),
        ({"inputs": {"photo_eye": Input(pin="PX.99")}}, "has no line PX.99"),
        ({"inputs": {"photo_eye": Input(pin="GPIO5")}}, "twice"),
        ({}, "gpioinfo"),
    ],
)
def test_gpiod_names_what_is_wrong(chip, options, cause):
    chip.busy = True
    with pytest.raises(DeviceError, match=cause):
        opened(**options)


class RpiGpio:
    BCM, BOARD, OUT, IN, PUD_OFF, PUD_UP, PUD_DOWN, BOTH, RISING, FALLING = range(10)

    def __init__(self):
        self.wires, self.callbacks = {}, {}

    def setup(self, pin, direction, initial=0, pull_up_down=None):
        self.wires[pin] = [bool(initial) or pull_up_down == self.PUD_UP]

    def output(self, pin, level):
        self.wires[pin].append(bool(level))

    def input(self, pin):
        return self.wires[pin][-1]

    def add_event_detect(self, pin, edge, callback):
        self.callbacks[pin] = callback

    def change(self, pin, level):
        self.output(pin, level)
        self.callbacks[pin](pin)

    setwarnings = setmode = cleanup = lambda *_: None


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setitem(sys.modules, "RPi.GPIO", api := RpiGpio())
    return api


def test_rpi_gpio_never_glitches_an_output(api):
    with opened(driver="rpi-gpio") as pins:
        pins.set("relay", True)
    assert (api.wires[5], api.wires[6]) == ([True, False, True], [False, False])


def test_rpi_gpio_reports_logical_levels_and_a_missed_edge(api, monkeypatch):
    monkeypatch.setattr("spectrasort.devices.rpi_gpio_pins._BOUNCE_NS", 0)
    with opened(driver="rpi-gpio") as pins:
        for level in False, True, True:
            api.change(17, level)
        assert [edge[2:] for edge in pins.wait((), 1)] == [(True, False), (False, False), (False, True)]


def test_rpi_gpio_names_the_traps_of_its_libraries(api, monkeypatch):
    api.JETSON_INFO = {}
    with pytest.raises(DeviceError, match="ignores pull"):
        opened(driver="rpi-gpio")
    del api.JETSON_INFO
    api.add_event_detect = lambda *_, **__: (_ for _ in ()).throw(RuntimeError("Failed to add edge detection"))
    with pytest.raises(DeviceError, match=r"kernel 6\.6"):
        opened(driver="rpi-gpio")
    monkeypatch.setitem(sys.modules, "RPi.GPIO", None)
    with pytest.raises(DeviceError, match="pip install rpi-lgpio"):
        opened(driver="rpi-gpio")
