"""Ocean spectrometers on USB, through python-seabreeze's pure-Python back end.

The C++ back end is not used: it waits days for a hung device, and lacks the newer models.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import usb.core
import usb.util
from seabreeze.pyseabreeze.api import SeaBreezeAPI
from seabreeze.pyseabreeze.features import spectrometer as features
from seabreeze.pyseabreeze.protocol import OOIProtocol
from seabreeze.pyseabreeze.transport import IPv4Transport, USBTransportHandle

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.devices.spectrometer import Instrument
from spectrasort.errors import DeviceError, InputError, some
from spectrasort.spectra.spectra import Array

# Listing devices would send a multicast and wait a second for answers, or fail where there is no network.
IPv4Transport.list_devices = classmethod(lambda cls, **_: iter(()))
# Letting go of a listed device would reset it, even while another line on this machine is sorting with it.
USBTransportHandle.close = lambda handle: usb.util.dispose_resources(handle.pyusb_device)

_SYNC = 0x69
_REAL_PIXELS = {"MAYA2000PRO": 2068}  # the rest of its frame is padding
_LINEARITY_SLOT, _LINEARITY_ORDER_SLOT = 6, 14
_FIRST_READS = 3  # may fail on a device that has just been opened
_DRAIN_MS = 20


class _NumPy1:
    """seabreeze 2.10.0 still uses `numpy.float_` for the STS, HDX and FX."""

    float_ = np.float64

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


features.numpy = _NumPy1()


class OceanUsb:
    def __init__(self, settings: SpectrometerSettings) -> None:
        self._device = _find(settings)
        self._device.open()
        try:
            self._configure(settings)
        except BaseException:
            self.close()
            raise

    def _configure(self, settings: SpectrometerSettings) -> None:
        device = self._device
        self._feature = feature = device.f.spectrometer  # `f` builds a class on each use
        self._name = f"{device.model} {device.serial_number}"
        self._classic = isinstance(feature.protocol, OOIProtocol)
        self._trigger, self._requested = 0, False
        self._set_trigger(0)  # the last program may have left it waiting for a trigger
        self.set_exposure(settings.exposure_ms)  # until then, a read's time-out is 27 minutes
        wavelengths = feature.get_wavelengths()[: _REAL_PIXELS.get(device.model)]
        self.instrument = Instrument(
            self._name,
            wavelengths,
            feature.get_maximum_intensity(),
            [pixel for pixel in feature.get_electric_dark_pixel_indices() if isinstance(pixel, int)],
            self._linearity() if settings.nonlinearity else (),
        )
        if settings.cooler_c is not None:
            if (cooler := device.f.thermo_electric) is None:
                raise InputError(f"{self._name} has no cooler. Take cooler_c out of the config.")
            cooler.set_temperature_setpoint_degrees_celsius(settings.cooler_c)
            cooler.enable_tec(True)
        if self._classic:
            self._read_raw, feature._get_spectrum_raw = feature._get_spectrum_raw, self._checked_raw
        for attempt in range(1, _FIRST_READS + 1):
            self._drain()
            try:
                self.read()
                break
            except DeviceError:
                if attempt == _FIRST_READS:
                    raise
        self._set_trigger(settings.trigger)

    def set_exposure(self, exposure_ms: float) -> None:
        shortest_us, longest_us = self._feature.get_integration_time_micros_limits()
        exposure_us, step_us = round(exposure_ms * 1000), getattr(self._feature, "_integration_time_base", 1)
        if not shortest_us <= exposure_us < longest_us or exposure_us % step_us:
            raise InputError(
                f"{self._name} cannot expose for {exposure_ms:g} ms. It takes {shortest_us / 1000:g} ms or more, "
                f"in steps of {step_us / 1000:g} ms."
            )
        self._feature.set_integration_time_micros(exposure_us)

    def read(self) -> Array | None:
        try:
            counts = self._feature.get_intensities()
        except usb.core.USBTimeoutError:
            if self._trigger:
                self._requested = True
                return None
            # The frame may still come, and the next read would take it for a new one. Reopening drains it.
            raise DeviceError(f"{self._name} did not answer in time.") from None
        except usb.core.USBError as error:
            raise DeviceError(f"{self._name} stopped answering ({error.strerror}). Check its USB cable.") from None
        except ValueError:
            raise DeviceError(f"{self._name} sent a frame of the wrong length.") from None
        self._requested = False
        return np.asarray(counts[: _REAL_PIXELS.get(self._device.model)])

    def temperature_c(self) -> float:
        return float(self._device.f.thermo_electric.read_temperature_degrees_celsius())

    def close(self) -> None:
        with suppress(Exception):  # it may be unplugged
            self._set_trigger(0)
        with suppress(usb.core.USBError):  # wakes one that has hung
            self._device._raw_device.pyusb_device.reset()
        self._device.close()

    def _set_trigger(self, mode: int) -> None:
        """The number is the instrument's own, from its data sheet. seabreeze's list is wrong for some models."""
        if mode and not self._classic:
            raise InputError(f"{self._name}: an external trigger is not supported on this model. Use trigger = 0.")
        if self._classic:
            self._feature.protocol.send(0x0A, mode)
        else:
            self._feature.set_trigger_mode(mode)
        self._trigger = mode

    def _checked_raw(self) -> Array:
        # While a request still waits for its trigger, a second one would queue behind it.
        raw = np.frombuffer(self._receive(1000), np.uint8) if self._requested else self._read_raw()
        if len(raw) != self._feature._spectrum_raw_length or raw[-1] != _SYNC:  # seabreeze checks neither
            raise DeviceError(f"{self._name} sent a frame that is out of step.")
        return raw

    def _receive(self, timeout_ms: int) -> bytes:
        protocol = self._feature.protocol
        endpoint = protocol.transport._default_read_spectrum_endpoint
        return bytes(protocol.receive(self._feature._spectrum_raw_length, timeout_ms, endpoint))

    def _drain(self) -> None:
        """Throw away frames that were asked for before a time-out, so that each read answers its own request."""
        with suppress(usb.core.USBError):
            for _ in range(16 if self._classic else 0):
                self._receive(_DRAIN_MS)

    def _linearity(self) -> list[float]:
        if (feature := self._device.f.nonlinearity_coefficients) is not None:
            coefficients = list(feature.get_nonlinearity_coefficients())
        else:  # seabreeze leaves it out for the Maya2000Pro and NIRQuest, which do store them
            slot = self._device.f.eeprom.eeprom_read_slot
            try:
                order = min(int(float(slot(_LINEARITY_ORDER_SLOT))), 7)
                coefficients = [float(slot(_LINEARITY_SLOT + power)) for power in range(order + 1)]
            except ValueError:  # never programmed
                return []
        return coefficients if np.isfinite(coefficients).all() and any(coefficients) else []


def _find(settings: SpectrometerSettings) -> Any:
    try:
        devices = SeaBreezeAPI(initialize=False, pyusb_backend=settings.options.get("usb_backend")).list_devices()
    except RuntimeError as error:
        raise DeviceError(f"USB cannot be used ({error}). Install it with `sudo apt install libusb-1.0-0`.") from None
    except Exception as error:  # seabreeze's transport errors share no base
        cure = (
            "Run `spectrasort service install` for the udev rules."
            if getattr(error, "errno", 0) == 13
            else "Replug it."
        )
        raise DeviceError(f"A spectrometer is on USB but cannot be opened ({error}). {cure}") from None
    found = [device.serial_number for device in devices]
    wanted = [device for device in devices if settings.serial_number in (None, device.serial_number)]
    if len(wanted) > 1:
        raise InputError(f"Several spectrometers are plugged in: {some(found)}. Set spectrometer.serial_number.")
    if not wanted:
        others = f" Found {some(found)}." if found else " Check its cable and power, and that no other program has it."
        raise DeviceError(f"No spectrometer {settings.serial_number or 'from Ocean'} is on USB.{others}")
    return wanted[0]
