"""A frame's stamps against a spectrometer whose true exposure times are known."""

from hypothesis import given
from hypothesis import strategies as st

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.line.exposures import Frame, Stamper, choose, time_needed_ms

US = 1000


def frames(settings, keeps, depth, pauses_us, transfers):
    """Each frame read, with its true start as its counts. The reader pauses between reads."""
    exposure, latency = round(settings.exposure_ms * 1e6), round(settings.latency_ms * 1e6)
    stamper, now, held, finished = Stamper(settings), 50 * exposure + 123, [], 0
    for pause_us, transfer in zip(pauses_us, transfers, strict=False):
        called = now = now + pause_us * US
        while (finished + 1) * exposure <= now or not held:
            held = [*held, finished * exposure]
            held, finished = held[:depth] if keeps == "oldest" else held[-depth:], finished + 1
        start = held.pop(0)
        now = max(now, start + exposure) + round(transfer * latency)
        yield Frame(stamper.earliest_start(called, now), now, start)


devices = {
    "settings": st.builds(
        SpectrometerSettings,
        exposure_ms=st.sampled_from([1, 8, 16, 50]),
        latency_ms=st.sampled_from([0.3, 5, 10]),
        scans=st.integers(1, 3),
    ),
    "keeps": st.sampled_from(["oldest", "newest"]),
    "depth": st.integers(1, 3),
}


@given(
    **devices,
    pauses_us=st.lists(st.just(0) | st.integers(0, 300_000), min_size=30, max_size=30),
    transfers=st.lists(st.floats(0, 1), min_size=30, max_size=30),
)
def test_the_stamps_always_hold_the_true_exposure(settings, keeps, depth, pauses_us, transfers):
    for frame in frames(settings, keeps, depth, pauses_us, transfers):
        assert frame.start_ns <= frame.counts <= frame.end_ns - settings.exposure_ms * 1e6


@given(**devices, transfer=st.floats(0, 0.5), phase=st.floats(0, 1))
def test_the_time_that_the_config_demands_is_enough(settings, keeps, depth, transfer, phase):
    stream = list(frames(settings, keeps, depth, [0] * 200, [transfer] * 200))
    start = stream[40].end_ns + round(phase * settings.period_ms * 1e6)
    end = start + round(time_needed_ms(settings) * 1e6)
    chosen = choose(stream[::-1], start, end, settings.scans)
    assert len(chosen) == settings.scans
    assert all(start <= frame.counts <= end - settings.exposure_ms * 1e6 for frame in chosen)


@given(late_us=st.integers(300, 650), phase=st.floats(0, 1))
def test_one_late_read_costs_no_item(late_us, phase):
    """The item fills the beam for three exposures, as at 200 a second."""
    settings = SpectrometerSettings(exposure_ms=1, latency_ms=0.3, buffered_frames=1)
    transfers = [0.1] * 20 + [late_us / 300] + [0.1] * 20
    stream = list(frames(settings, "newest", 1, [0] * len(transfers), transfers))
    assert all(frame.start_ns <= frame.counts for frame in stream)
    start = stream[18].counts + round(3 * phase * 1e6)
    assert choose(stream[::-1], start, start + 3000 * US, 1)


def test_reads_that_are_all_late_alike_after_a_stall_are_not_taken_as_in_step():
    settings = SpectrometerSettings(exposure_ms=1, latency_ms=0.3, buffered_frames=1)
    transfers = [0.1] * 20 + [10, 2.9, 3.2, 3.2, 3.9] + [0.1] * 20
    for frame in frames(settings, "newest", 1, [0] * len(transfers), transfers):
        assert frame.start_ns <= frame.counts
