"""Real pyserial on a pseudo-terminal, with an emulated instrument at the other end."""

import os
import struct
import termios
import threading
from contextlib import closing, suppress

import numpy as np
import pytest

from spectrasort.devices.ocean_serial import OceanSerial
from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.errors import DeviceError, InputError

PIXELS = 64
COUNTS = 40 * np.arange(PIXELS) + 7
BAUD_CODES = {2: termios.B9600, 4: termios.B38400, 6: termios.B115200}


class Instrument(threading.Thread):
    """Understands only what is sent at its own baud rate."""

    def __init__(self):
        super().__init__(daemon=True)
        self.wire, self.terminal = os.openpty()
        self.baud, self.changing, self.wide, self.damage = termios.B9600, False, False, lambda frame: frame
        self.heard, self.words = b"", {}
        self.start()

    def take(self, count):
        content = b"".join(os.read(self.wire, 1) for _ in range(count))
        self.heard += content
        return content

    def run(self):
        with suppress(OSError):
            while True:
                letter = self.take(1)
                if termios.tcgetattr(self.terminal)[4] == self.baud:
                    os.write(self.wire, self.answer(letter))

    def answer(self, letter):
        if letter == b"S":
            header = struct.pack(">BH6H", 2, 0xFFFF, self.wide, 0, 1, self.words[b"I"], 0, 0)
            return self.damage(header + COUNTS.astype(">u4" if self.wide else ">u2").tobytes() + b"\xff\xfd")
        if letter == b"b":
            return b"\x06" if self.take(1) == b"B" else b"\x15"
        if letter not in b"IATPkKy":
            return b"\x15"
        (self.words[letter],) = struct.unpack(">H", self.take(2))
        if letter == b"K":
            self.baud, self.changing = BAUD_CODES[self.words[letter]], not self.changing
        return b"\x06"


@pytest.fixture
def instrument():
    instrument = Instrument()
    yield instrument
    os.close(instrument.terminal)
    instrument.join()
    os.close(instrument.wire)
    assert b"x" not in instrument.heard, "that byte writes the EEPROM"


def opened(instrument, exposure_ms=10, latency_ms=200, **options):
    usual = {"port": os.ttyname(instrument.terminal), "model": "flame", "pixels": PIXELS}
    options = usual | {"wavelength_polynomial": [400, 2, 0.01]} | options
    return closing(OceanSerial(SpectrometerSettings(exposure_ms=exposure_ms, latency_ms=latency_ms, options=options)))


@pytest.mark.parametrize("wide", [False, True])
def test_it_raises_the_baud_rate_and_reads_a_frame(instrument, wide):
    instrument.wide = wide
    with opened(instrument, exposure_ms=300) as device:
        np.testing.assert_array_equal(device.read(), COUNTS)
        assert device.instrument.wavelengths[10] == 421
    assert (instrument.baud, instrument.changing, instrument.words[b"I"]) == (termios.B115200, False, 300)


def test_it_finds_an_instrument_that_kept_its_rate_from_the_last_run(instrument):
    instrument.baud = termios.B115200
    with opened(instrument) as device:
        np.testing.assert_array_equal(device.read(), COUNTS)


def test_a_fast_usb2000_uses_its_short_timer(instrument):
    with opened(instrument, model="usb2000") as device, pytest.raises(InputError, match="up to 255"):
        device.set_exposure(256)
    assert instrument.words[b"y"] == 1


def test_an_exposure_that_would_be_sent_as_the_eeprom_command_is_refused(instrument):
    with pytest.raises(InputError, match="EEPROM"):
        opened(instrument, exposure_ms=ord("x"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda frame: b"\x03", "could not take"),
        (lambda frame: b"", "did not answer"),
        (lambda frame: frame[:40] + frame[41:], "short or garbled"),
        (lambda frame: frame[:40] + b"\0\0" + frame[40:], "short or garbled"),
    ],
)
def test_a_damaged_frame_is_an_error_and_reopening_clears_it(instrument, damage, cause):
    with opened(instrument) as device:
        sound, instrument.damage = instrument.damage, damage
        with pytest.raises(DeviceError, match=cause):
            device.read()
    instrument.damage = sound
    with opened(instrument) as device:
        np.testing.assert_array_equal(device.read(), COUNTS)


def test_a_latency_shorter_than_the_transfer_is_refused(instrument):
    with pytest.raises(InputError, match="take 357 ms"):
        opened(instrument, pixels=2048)


def test_a_silent_or_missing_port_is_named(instrument):
    instrument.baud = termios.B300
    with pytest.raises(DeviceError, match="Nothing answers"):
        opened(instrument)
    with pytest.raises(DeviceError, match=r"no-such-port .* dialout"):
        opened(instrument, port="/dev/no-such-port")
