"""Ocean's RS-232 command set (USB2000, Flame), through pyserial.

The command `x` writes the EEPROM, and `?x` becomes `x` if one byte is lost. So the calibration comes from the
config, and since a lost letter turns its argument into a command, no argument with that byte is sent either.
"""

import struct
import time
from typing import Annotated, Literal

import numpy as np
import serial
from pydantic import Field

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.devices.spectrometer import Instrument
from spectrasort.errors import DeviceError, InputError
from spectrasort.schema import Schema, validate
from spectrasort.spectra.spectra import Array

_ACK, _FRAME_FOLLOWS = b"\x06", b"\x02"
_FRAME_START, _FRAME_END = b"\xff\xff", b"\xff\xfd"
_POWER_UP_BAUD = 9600
_BAUD_CODES = {9600: 2, 19200: 3, 38400: 4, 115200: 6}
_FULL_SCALE = {"usb2000": 4095, "flame": 65535}
_REPLY_S = 0.5


class SerialOptions(Schema):
    port: str
    model: Literal["usb2000", "flame"]
    wavelength_polynomial: Annotated[tuple[float, ...], Field(min_length=2)]
    baud: Literal[9600, 19200, 38400, 115200] = 115200
    pixels: Annotated[int, Field(ge=4, le=4096)] = 2048
    dark_pixels: tuple[int, ...] = ()
    linearity: tuple[float, ...] = ()


class OceanSerial:
    def __init__(self, settings: SpectrometerSettings) -> None:
        self._options = options = validate(SerialOptions, settings.options, "spectrometer.options")
        self._transfer_s = (2 * options.pixels + 17) * 10 / options.baud
        if settings.trigger or settings.cooler_c is not None:
            raise InputError("The ocean-serial driver runs freely and has no cooler. Take out trigger and cooler_c.")
        if settings.latency_ms < 1000 * self._transfer_s:
            raise InputError(
                f"{options.pixels} pixels at {options.baud} baud take {1000 * self._transfer_s:.0f} ms to arrive. "
                "Set spectrometer.latency_ms above that."
            )
        wavelengths = np.polynomial.polynomial.polyval(np.arange(options.pixels), options.wavelength_polynomial)
        name = f"{options.model} {settings.serial_number or options.port}"
        self.instrument = Instrument(
            name, wavelengths, _FULL_SCALE[options.model], options.dark_pixels, options.linearity
        )
        # Above 38400 baud a USB2000 must time its exposure with its 8-bit counter.
        self._short_timer = options.model == "usb2000" and options.baud > 38400
        try:
            self._port = serial.Serial(options.port, _POWER_UP_BAUD, timeout=_REPLY_S, write_timeout=1, exclusive=True)
        except serial.SerialException as error:
            raise DeviceError(
                f"{options.port} cannot be opened ({error}). Check the cable and the group dialout."
            ) from None
        try:
            self._greet()
            for letter, word in (b"T", 0), (b"A", 1), (b"P", 0), (b"k", 0):  # free-running, one scan, all pixels
                self._command(letter, word)
            self.set_exposure(settings.exposure_ms)
        except BaseException:
            self.close()
            raise

    def set_exposure(self, exposure_ms: float) -> None:
        longest = 255 if self._short_timer else 65000
        if exposure_ms % 1 or not 1 <= exposure_ms <= longest:
            raise InputError(f"{self.instrument.name} takes whole milliseconds up to {longest}, not {exposure_ms:g}.")
        if b"x" in struct.pack(">H", int(exposure_ms)):
            raise InputError(f"{exposure_ms:g} ms is sent as the byte that writes the EEPROM. Use 1 ms more or less.")
        self._command(b"I", int(exposure_ms))
        self._port.timeout = 3 * exposure_ms / 1000 + 2 * self._transfer_s + _REPLY_S

    def read(self) -> Array:
        self._port.write(b"S")
        if (status := self._port.read(1)) != _FRAME_FOLLOWS:
            raise DeviceError(f"{self.instrument.name} {'could not take a spectrum' if status else 'did not answer'}.")
        header = self._port.read(14)
        width = 4 if self._options.model == "flame" and header[2:4] == b"\x00\x01" else 2
        size = width * self._options.pixels
        body = self._port.read(size + 2)
        if header[:2] != _FRAME_START or body[size:] != _FRAME_END:
            raise DeviceError(f"{self.instrument.name} sent a short or garbled frame. Check `pixels` and the cable.")
        return np.frombuffer(body[:size], f">u{width}").astype(float)

    def close(self) -> None:
        self._port.close()

    def _greet(self) -> None:
        """It is at 9600 baud after power-up, and at our rate if it has had power since the last run."""
        baud = self._options.baud
        for self._port.baudrate in (_POWER_UP_BAUD, baud):
            time.sleep(0.05)
            while self._port.in_waiting:  # the rest of a frame that an earlier run asked for
                self._port.reset_input_buffer()
                time.sleep(0.05)
            self._port.write(b"bB")
            if self._port.read(1) == _ACK:
                break
        else:
            raise DeviceError(f"Nothing answers on {self._options.port}. Check the cable and the instrument's power.")
        if self._short_timer:
            self._command(b"y", 1)
        if self._port.baudrate != baud:
            self._command(b"K", _BAUD_CODES[baud])
            time.sleep(0.08)
            self._port.baudrate = baud
            self._command(b"K", _BAUD_CODES[baud])

    def _command(self, letter: bytes, word: int) -> None:
        self._port.write(letter + struct.pack(">H", word))
        if self._port.read(1) != _ACK:
            raise DeviceError(f"{self.instrument.name} did not accept the command {letter.decode()} {word}.")
