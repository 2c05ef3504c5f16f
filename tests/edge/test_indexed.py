"""The indexed feeder's tracker against a feeder stepped here a millisecond at a time."""

from dataclasses import dataclass

from hypothesis import given
from hypothesis import strategies as st

from spectrasort import Decision, Verdict
from spectrasort.line.config import Config
from spectrasort.line.indexed import IndexedTracker
from spectrasort.line.messages import Alarm, Inspect, Inspected, Routed, Routing, Switch

MS = 1_000_000
LAGS, RELEASE_MS, LIGHT_MS, SETTLE_MS = {"a": 3, "b": 12}, 4, 5, 6
ROUTING = Routing(1, {"a": "a", "b": "b"})
CONFIG = Config(
    name="test",
    model="unused",
    spectrometer={"exposure_ms": 2, "latency_ms": 1},
    gpio={"photo_eye": {"pin": 0}, "feeder": {"pin": 1}, "debounce_ms": 2},
    indexed={"settle_ms": SETTLE_MS, "advance_ms": 3, "retry_ms": 150},
    lanes={name: {"classes": [name], "pin": 10 + lag, "lag_ms": lag, "pulse_ms": 15} for name, lag in LAGS.items()},
)


@dataclass
class Thing:
    label: str = "a"
    verdict: Verdict = Verdict.OK
    answer_ms: int | None = 1
    fetch_ms: int = 5
    bounces: bool = False
    jams: bool = False
    empty: bool = False
    arrived: int | None = None
    landing: str | None = None


def run(things, halts=()):
    tracker, waiting, records, alarms = IndexedTracker(CONFIG, CONFIG.indexed, 0, False), list(things), {}, []
    held, arrives_at, drops_at, blocked, answers, history, pins = None, None, None, False, {}, [], set()
    for now in range(300 * len(things) + 300):
        if now == drops_at:
            open_valves = [name for name, lag in LAGS.items() if f"valve {name}" in history[now - lag]]
            assert len(open_valves) <= 1
            held.landing, held = (*open_valves, "fallback")[0], None
        if now == arrives_at and waiting and not (thing := waiting.pop(0)).empty:
            held, thing.arrived = thing, now
        if blocked != (level := bool(held) and not (held.bounces and now == held.arrived + 1)):
            tracker.edge(now * MS, blocked := level)
        for answer in answers.pop(now, ()):
            tracker.inspected(now * MS, answer)
        if now in halts:
            tracker.halt(now * MS, 20 * MS)
        tracker.orders(now * MS, ROUTING, True)
        for command in tracker.advance(now * MS):
            match command:
                case Switch("feeder", True) if not (held and held.jams):
                    drops_at = now + RELEASE_MS if held else None
                    arrives_at = now + RELEASE_MS + waiting[0].fetch_ms if waiting else None
                case Switch(pin, active):
                    pins = pins | {pin} if active else pins - {pin}
                case Inspect(item, _, start, None) if held.answer_ms is not None:
                    assert start >= (held.arrived + SETTLE_MS) * MS
                    light = (start, start + LIGHT_MS * MS)
                    answer = Inspected(item, held.verdict, Decision(held.label, 0.9, held.verdict, 0.1), light)
                    answers.setdefault(light[1] // MS + held.answer_ms, []).append(answer)
                case Routed():
                    assert records.setdefault(command.detected_ns // MS, command) is command
                case Alarm():
                    alarms.append(command.name)
        history.append(pins)
    assert not pins, "a valve stayed on"
    return [(thing, records.get(thing.arrived)) for thing in things if not thing.empty], alarms


def things(**more):
    usual = {"fetch_ms": st.integers(3, 60), "bounces": st.booleans(), "empty": st.sampled_from([False] * 5 + [True])}
    return st.lists(st.builds(Thing, st.sampled_from("ab"), **usual, **more), min_size=1, max_size=6)


@given(things())
def test_ordinary_items_all_reach_their_lanes(things):
    fates, alarms = run(things)
    assert [(thing.landing, record.lane) for thing, record in fates] == [(thing.label,) * 2 for thing, _ in fates]
    assert not alarms


@given(
    things(verdict=st.sampled_from([Verdict.OK, Verdict.OK, Verdict.DARK]), answer_ms=st.none() | st.integers(0, 120)),
    st.sets(st.integers(0, 400), max_size=20),
)
def test_late_decisions_and_halts_send_no_item_astray(things, halts):
    for thing, record in run(things, halts)[0]:
        assert thing.landing == record.lane == (thing.label if record.verdict is Verdict.OK else "fallback")
        assert thing.verdict is Verdict.OK or thing.landing == "fallback"


def test_a_jam_raises_an_alarm_and_stops_the_feeder():
    fates, alarms = run([Thing(jams=True), Thing()])
    assert (alarms, fates[1][0].arrived) == (["stuck"], None)
