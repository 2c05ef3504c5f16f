"""The belt's tracker against a belt worked out here from first principles, with no clock and no process."""

import heapq
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from spectrasort import Decision, Verdict
from spectrasort.line.belt import BeltTracker
from spectrasort.line.config import Config
from spectrasort.line.messages import Alarm, Inspect, Inspected, Routed, Routing, Switch

MS = 1_000_000
SPEED, EYE_TO_BEAM, BEAM, JET, TICK, LAG_MS = 400, 10, 2, 2, 0.5, 4
VALVES = {"a": 50, "b": 90}
ROUTING = Routing(1, {"a": "a", "b": "b", "c": "fallback"})
FIRST_HEAD = 200  # past the stretch that a new tracker does not trust


@dataclass
class Thing:
    gap: float = 15
    length: float = 16
    label: str = "a"
    verdict: Verdict = Verdict.OK
    answer_ms: float | None = 1
    bounces: int = 0
    lost: str = ""
    head: float = 0

    @property
    def tail(self):
        return self.head + self.length


def config(encoder, pulse_ms):
    lanes = {
        name: {"classes": [name], "pin": 10 + mm, "distance_mm": mm, "lag_ms": LAG_MS, "pulse_ms": pulse_ms}
        for name, mm in VALVES.items()
    }
    belt = {"speed_mm_s": SPEED, "item_mm": [14, 20], "eye_to_beam_mm": EYE_TO_BEAM, "beam_mm": BEAM, "jet_mm": JET}
    return Config(
        name="test",
        model="unused",
        spectrometer={"exposure_ms": 1},
        gpio={"photo_eye": {"pin": 0}, "encoder": {"pin": 1} if encoder else None},
        belt=belt | {"mm_per_tick": TICK if encoder else None},
        lanes=lanes,
        alarms={"silent_s": 3},
    )


class Line:
    """Runs things past a tracker. `speeds` are milliseconds and shares of full speed; `naps` hold the tracker up."""

    def __init__(self, things, speeds=None, pulse_ms=6, naps=(), lost_ticks=(), run_on_ms=0, overrun_ms=0):
        self.things, self.pulse_ms, position = things, pulse_ms, FIRST_HEAD
        for thing in things:
            thing.head = position + thing.gap
            position = thing.tail
        stages = [(450, 1), *(speeds or ()), (60_000, 1)]
        self._times = np.cumsum([0] + [ms * MS for ms, _ in stages])
        self._places = np.cumsum([0] + [ms * share * SPEED / 1000 + 1e-9 for ms, share in stages])
        self.tracker = BeltTracker(c := config(speeds is not None, pulse_ms), c.belt, 0, False)
        self.records, self.windows, self.alarms, self.switches = [], [], [], defaultdict(list)
        self._events, self._order, self._overrun_ms = [], itertools.count(), overrun_ms
        self._plan_edges()
        end_mm = position + 200
        for number, mm in enumerate(np.arange(TICK, end_mm, TICK) if speeds is not None else ()):
            if number not in lost_ticks:
                self._plan(self.when(mm), self.tracker.tick, self.when(mm), number - 1 in lost_ticks)
        self._run(self.when(end_mm) + run_on_ms * MS, naps)

    def when(self, mm):
        return round(np.interp(mm, self._places, self._times))

    def where(self, time):
        return np.interp(time, self._times, self._places)

    def _plan(self, time, *call):
        heapq.heappush(self._events, (time, next(self._order), call))

    def _plan_edges(self):
        edges = []
        for thing in self.things:
            enter, leave = self.when(thing.head), self.when(thing.tail)
            if thing.gap or not edges:
                edges += [
                    (enter + n * MS // 10, n % 2 == 0, "head" in thing.lost) for n in range(2 * thing.bounces + 1)
                ]
            else:  # it touches the one before
                while edges[-1][0] > enter - MS or not edges[-1][1]:
                    edges.pop()
            edges += [
                (leave - n * MS // 10, n % 2 == 1, "tail" in thing.lost) for n in range(2 * thing.bounces, -1, -1)
            ]
        lost_at = None
        for time, blocked, lost in edges:
            if lost:
                lost_at = lost_at or time
                continue
            if lost_at and self.where(time) - self.where(lost_at) > 35:
                reject()  # only the next edge shows a loss, so it has to come before the item nears a valve
            self._plan(time, self.tracker.edge, time, blocked, bool(lost_at))
            lost_at = None

    def _run(self, end, naps):
        tracker, now = self.tracker, 0
        tracker.orders(0, ROUTING, True)
        while now < end:
            wake = min(now + 5 * MS, tracker.deadline(now) or end, self._events[0][0] if self._events else end)
            now = max(wake, now + 1000)
            for start_ms, length_ms in sorted(naps):
                if start_ms * MS <= now < (start_ms + length_ms) * MS and tracker.busy_until is None:
                    now = (start_ms + length_ms) * MS
            if self._overrun_ms and now == tracker.busy_until:
                now, self._overrun_ms = now + self._overrun_ms * MS, 0
            while self._events and self._events[0][0] <= now:
                function, *arguments = heapq.heappop(self._events)[2]
                function(*arguments)
            for command in tracker.advance(now):
                self._carry_out(command, now)

    def _carry_out(self, command, now):
        match command:
            case Switch(pin, active):
                assert active == (len(self.switches[pin]) % 2 == 0)
                self.switches[pin].append(now)
            case Routed():
                self.records.append(command)
            case Alarm():
                self.alarms.append(command.name)
            case Inspect(item, _, start, end):
                lit = self.where(start) - EYE_TO_BEAM - BEAM / 2, self.where(end) - EYE_TO_BEAM + BEAM / 2
                thing = next((each for each in self.things if each.head <= lit[0] and lit[1] <= each.tail), None)
                assert thing, "light was asked for that was not wholly one item's"
                if thing.answer_ms is not None:
                    answer = Inspected(item, thing.verdict, Decision(thing.label, 0.9, thing.verdict, 0.1))
                    self._plan(at := now + round(thing.answer_ms * MS), self.tracker.inspected, at, answer)

    def landing(self, thing):
        for lane, mm in VALVES.items():
            enter = self.when(thing.head + EYE_TO_BEAM + mm - JET / 2) - LAG_MS * MS
            leave = self.when(thing.tail + EYE_TO_BEAM + mm + JET / 2) - LAG_MS * MS
            times = self.switches[f"valve {lane}"]
            if any(on < leave and enter < off for on, off in zip(times[::2], times[1::2], strict=True)):
                return lane
        return "fallback"

    def record(self, thing):
        """The last that was detected before the thing had passed the eye."""
        before = [record for record in self.records if record.detected_ns < self.when(thing.tail) - MS]
        return max(before, key=lambda record: record.detected_ns, default=None)

    def verdicts(self):
        return [str(self.record(thing).verdict) for thing in self.things]

    def check_promises(self):
        assert sorted(record.item for record in self.records) == list(range(1, self.tracker.next_item))
        assert all(len(times) % 2 == 0 for times in self.switches.values()), "a valve stayed on"
        for thing in self.things:
            record, landing = self.record(thing), self.landing(thing)
            assert record.lane == landing
            if record.verdict is Verdict.OK:
                assert (thing.verdict, ROUTING.lanes[thing.label]) == (Verdict.OK, landing)
            else:
                assert landing == "fallback"


labels = st.sampled_from("aabc")
lengths = st.floats(14, 20)
ordinary = st.builds(Thing, st.floats(8, 40), lengths, labels, answer_ms=st.floats(0, 20), bounces=st.integers(0, 2))
troubled = st.builds(
    Thing,
    gap=st.just(0) | st.floats(0.6, 4) | st.floats(4, 30),
    length=lengths,
    label=labels,
    verdict=st.sampled_from([Verdict.OK] * 4 + [Verdict.UNCERTAIN]),
    answer_ms=st.none() | st.floats(0, 10) | st.floats(50, 300),
    bounces=st.integers(0, 2),
    lost=st.sampled_from([""] * 8 + ["head", "tail", "head tail"]),
)
trains = st.lists(troubled | ordinary, min_size=1, max_size=12).map(lambda things: [*things, Thing(gap=10)])
naps = st.lists(st.tuples(st.integers(500, 1500), st.integers(1, 60)), max_size=3)
speeds = st.lists(st.tuples(st.integers(20, 400), st.sampled_from([0, 0, 0.3, 0.7, 0.95, 1])), max_size=6)


@given(st.lists(ordinary, min_size=1, max_size=12), st.booleans())
def test_ordinary_items_all_reach_their_lanes(things, encoder):
    line = Line(things, [] if encoder else None)
    line.check_promises()
    assert set(line.verdicts()) == {"ok"}
    assert not line.alarms


@given(trains, st.sampled_from([2, 6, 30, 60]), naps)
def test_the_promises_hold_at_a_fixed_speed(things, pulse_ms, naps):
    Line(things, pulse_ms=pulse_ms, naps=naps).check_promises()


@given(trains, speeds, naps)
def test_the_promises_hold_on_a_belt_that_stops_and_restarts(things, speeds, naps):
    Line(things, speeds, naps=naps).check_promises()


@given(st.lists(ordinary, min_size=3, max_size=12), st.integers(400, 900), st.integers(1, 40))
def test_the_promises_hold_when_encoder_ticks_are_lost(things, first, count):
    line = Line(things, [], lost_ticks=range(first, first + count))
    line.check_promises()
    assert line.alarms == ["encoder"] or first + count >= (things[-1].tail + 200) / TICK - 1


def test_a_pulse_is_centred_on_its_item():
    line = Line([thing := Thing()])
    on, off = line.switches["valve a"]
    middle = line.when((thing.head + thing.tail) / 2 + EYE_TO_BEAM + VALVES["a"])
    assert ((on + off) / 2 + LAG_MS * MS, off - on) == pytest.approx((middle, 6 * MS), abs=2000)


def test_overlapping_pulses_merge_but_never_catch_a_neighbour():
    merged = Line([Thing(gap=2, label="b") for _ in range(3)], pulse_ms=50)
    assert (merged.verdicts(), len(merged.switches["valve b"])) == (["ok"] * 3, 2)
    mixed = Line([Thing(), Thing(gap=2, label="b")], pulse_ms=50)
    assert (mixed.verdicts(), any(mixed.switches.values())) == (["crowded"] * 2, False)


@given(st.integers(1, 120), st.floats(8, 30), st.sampled_from("bc"))
def test_a_stall_with_a_valve_open_raises_an_alarm_just_when_it_hits_another_item(overrun_ms, gap, label):
    line = Line([Thing(), behind := Thing(gap=gap, label=label)], overrun_ms=overrun_ms)
    assert line.alarms == ["overrun"] * (line.landing(behind) == "a")


def test_a_late_or_missing_decision_falls_back_without_a_pulse():
    line = Line([Thing(answer_ms=150), Thing(answer_ms=None)])
    assert (line.verdicts(), any(line.switches.values())) == (["late", "late"], False)


def test_items_wait_out_a_stop():
    line = Line([Thing(), Thing(label="b")], [(230, 1), (2000, 0)])
    assert [line.landing(thing) for thing in line.things] == ["a", "b"]


@pytest.mark.parametrize(
    ("things", "options", "alarms"),
    [
        ([Thing(), Thing(gap=0)], {}, ["overlong"]),
        ([Thing(length=400)], {}, ["stuck", "overlong"]),
        ([Thing(lost="tail"), Thing()], {}, ["lost-edges"]),
        ([Thing(label="c")], {"run_on_ms": 3000}, ["silent"]),
        ([Thing(gap=60)], {"speeds": [(300, 1.5)]}, ["encoder"]),
    ],
)
def test_trouble_raises_its_alarm_and_fires_nothing(things, options, alarms):
    line = Line(things, **options)
    assert Counter(line.alarms) == Counter(alarms)
    assert not any(line.switches.values())
