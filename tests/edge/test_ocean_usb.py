"""The real seabreeze library against emulated USB devices."""

import errno
import socket
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from emulators.ocean import MAYA, NIRQUEST, Ocean
from emulators.usb_backend import BUS, NAME
from helpers import eventually
from spectrasort.commissioning.light import suggest_exposure, time_frames
from spectrasort.devices.ocean_usb import OceanUsb
from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.devices.spectrometer import Corrections
from spectrasort.errors import DeviceError, InputError
from spectrasort.line.messages import Alarm, Measure, Opened
from spectrasort.line.reader import Reader, measure
from spectrasort.line.vitals import Vitals


@pytest.fixture(autouse=True)
def empty_bus_and_no_network(monkeypatch):
    BUS.devices.clear()
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("a socket was opened"))


def settings(**changes):
    return SpectrometerSettings(**{"exposure_ms": 10, "options": {"usb_backend": NAME}} | changes)


def plugged(kind=NIRQUEST, light=None, **options):
    emulator = Ocean(kind, light or (lambda start, end: 1000 + np.arange(kind.pixels) + (end - start) / 1e5), **options)
    emulator.address = BUS.plug(emulator)
    return emulator


def opened(**changes):
    return closing(OceanUsb(settings(**changes)))


class Stopwatch:
    """Light that writes into each frame the number of its exposure."""

    def __init__(self):
        self.exposures = []

    def __call__(self, start, end):
        self.exposures.append((start, end))
        return np.full(NIRQUEST.pixels, len(self.exposures) - 1)

    def of(self, counts):
        return self.exposures[int(counts[0])]


@contextmanager
def reading(**changes):
    reports = []
    reader = Reader(settings(**changes), Vitals(), reports.append, lambda: None)

    def beat():
        while not reader.stopping:
            reader.beat()
            time.sleep(0.005)

    threads = [threading.Thread(target=target, daemon=True) for target in (reader.run, beat)]
    for thread in threads:
        thread.start()
    try:
        yield reader, reports
    finally:
        reader.stopping = True
        for thread in threads:
            thread.join()


@pytest.mark.parametrize(("kind", "pixels", "full_scale"), [(MAYA, 2068, 64000), (NIRQUEST, 512, 65535)])
def test_it_reads_the_real_pixels_at_the_exposure_asked_for(kind, pixels, full_scale):
    emulator = plugged(kind)
    with opened(exposure_ms=12) as device:
        frames = measure(device, settings(), Measure(12, 2), lambda: None)
        np.testing.assert_allclose(device.instrument.wavelengths, emulator.wavelengths[:pixels])
        assert device.instrument.full_scale == full_scale
    np.testing.assert_array_equal(frames.mean, 1000 + np.arange(pixels) + 120)


def test_a_reference_holds_no_frame_of_the_previous_exposure():
    plugged(depth=3)
    with opened() as device:
        time.sleep(0.2)
        assert measure(device, settings(), Measure(30, 3), lambda: None).mean[0] == 1000 + 300


@pytest.mark.parametrize(("kind", "exposure_ms"), [(MAYA, 7), (NIRQUEST, 2.5)])
def test_an_exposure_that_the_instrument_cannot_do_is_refused(kind, exposure_ms):
    plugged(kind)
    with pytest.raises(InputError, match=f"cannot expose for {exposure_ms} ms"):
        opened(exposure_ms=exposure_ms)


def test_the_serial_number_chooses_among_several():
    plugged(serial="A"), plugged(MAYA, serial="B")
    with pytest.raises(InputError, match=r"Several .* A, B"):
        opened()
    with pytest.raises(DeviceError, match=r"No spectrometer C .* Found A, B"):
        opened(serial_number="C")
    with opened(serial_number="B") as device:
        assert device.instrument.name == "MAYA2000PRO B"


def test_a_spectrometer_that_another_line_uses_is_left_alone():
    theirs, ours = plugged(serial="A"), plugged(serial="B")
    BUS.refusals[theirs.address] = errno.EBUSY
    with opened():
        assert (theirs.resets, ours.resets) == (0, 0)
    assert (theirs.resets, ours.resets) == (0, 1)


def test_a_lack_of_permission_names_the_udev_rules():
    BUS.refusals[plugged().address] = errno.EACCES
    with pytest.raises(DeviceError, match="udev rules"):
        opened()


def test_the_cooler_is_set_and_switched_on():
    emulator = plugged()
    with opened(cooler_c=-7.5) as device:
        assert (emulator.cooler_on, emulator.setpoint_c, device.temperature_c()) == (True, -7.5, -7.5)


def test_what_an_instrument_lacks_is_refused():
    plugged(MAYA, serial="M"), plugged(serial="N")
    with pytest.raises(InputError, match="no cooler"):
        opened(serial_number="M", cooler_c=-5)
    with opened(serial_number="N", nonlinearity=True) as device:
        with pytest.raises(InputError, match="no masked pixels"):
            Corrections(device.instrument, settings(electric_dark=True))
        with pytest.raises(InputError, match="no nonlinearity coefficients"):
            Corrections(device.instrument, settings(nonlinearity=True))


def test_corrections_recover_the_light_from_an_offset_and_nonlinear_detector():
    true = np.linspace(0, 50_000, MAYA.pixels)
    true[:4] = true[2064:] = 0
    # The detector gives c, where c / (1 - 2e-6 c) is the light.
    emulator = plugged(MAYA, lambda *_: 2200 + true / (1 + 2e-6 * true))
    emulator.slots |= {6: "1.0", 7: "-2e-6", 8: "99", 14: "1"}
    wanted = {"electric_dark": True, "nonlinearity": True}
    with opened(**wanted) as device:
        counts = device.read()
        linear = Corrections(device.instrument, settings(**wanted))(counts)
        smooth = Corrections(device.instrument, settings(boxcar=2))(counts)
    np.testing.assert_allclose(linear, true[:2068], atol=1)
    np.testing.assert_allclose(smooth, [counts[max(n - 2, 0) : n + 3].mean() for n in range(2068)])


def test_a_device_left_waiting_for_a_trigger_opens_and_first_reads_may_fail():
    emulator = plugged()
    emulator.trigger = 3
    emulator.damage.extend([lambda frame: frame[:100]] * 2)
    with opened() as device:
        assert device.read().shape == (512,)


def test_a_triggered_read_waits_and_the_device_is_left_running_freely():
    emulator = plugged(light=(watch := Stopwatch()))
    with opened(trigger=4) as device:
        assert emulator.trigger == 4
        assert device.read() is None
        for _ in range(2):
            fired = time.monotonic_ns()
            emulator.fire_trigger()
            assert watch.of(device.read())[0] >= fired
    assert emulator.trigger == 0


@pytest.mark.parametrize(
    "damage", [lambda f: f[:-2], lambda f: f[:-1] + b"\0", lambda f: f + f], ids=["short", "out of step", "doubled"]
)
def test_a_damaged_frame_is_an_error(damage):
    emulator = plugged()
    with opened() as device:
        emulator.damage.append(damage)
        with pytest.raises(DeviceError):
            device.read()


def test_a_frame_that_comes_after_a_time_out_is_not_taken_for_a_later_one():
    emulator = plugged(light=(watch := Stopwatch()))
    with opened() as device:
        emulator.hung = True
        with pytest.raises(DeviceError, match="did not answer in time"):
            device.read()
    emulator.hung, before = False, time.monotonic_ns()
    with opened() as device:
        assert watch.of(device.read())[0] > before


@pytest.mark.parametrize(("exposure_ms", "depth"), [(20, 1), (20, 3), (2, 3)])
def test_each_frames_stamps_hold_its_true_exposure(exposure_ms, depth):
    emulator = plugged(light=(watch := Stopwatch()), depth=depth)
    emulator.damage.extend([lambda f: f] * 12 + [lambda f: time.sleep(0.15) or f])  # the device's queue fills
    with reading(exposure_ms=exposure_ms) as (reader, _):
        eventually(lambda: len(reader.frames) >= 30)
    frames = list(reader.frames)
    assert sum(frame.start_ns > 0 for frame in frames) > 20
    for frame in frames:
        start, end = watch.of(frame.counts)
        assert frame.start_ns <= start
        assert end <= frame.end_ns


def test_the_reader_reports_an_unplug_and_recovers_by_itself():
    emulator = plugged(light=Stopwatch())
    with reading() as (reader, reports):
        eventually(lambda: reader.instrument)
        del BUS.devices[emulator.address]
        eventually(lambda: any(isinstance(report, Alarm) for report in reports))
        assert reader.instrument is None
        BUS.plug(emulator)
        eventually(lambda: sum(isinstance(report, Opened) for report in reports) == 2)


@pytest.mark.parametrize("depth", [1, 4])
def test_doctor_measures_how_many_frames_the_device_holds(depth):
    plugged(depth=depth)
    with opened(exposure_ms=150) as device:
        assert time_frames(device, settings(exposure_ms=150))[1] == depth


@pytest.mark.parametrize(("counts_a_ms", "best_ms"), [(1000, 50), (12_000, 4)])
def test_doctor_suggests_the_exposure_that_nearly_fills_the_detector(counts_a_ms, best_ms):
    plugged(light=lambda start, end: 2400 + np.linspace(0, counts_a_ms, 512) * (end - start) / 1e6)
    with opened() as device:
        assert suggest_exposure(device, settings(), np.arange(512))[0] == best_ms
