"""What both machines' trackers share. A tracker is pure: timestamped events in, commands out, no clock and no I/O."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from spectrasort.line.config import Config
from spectrasort.line.messages import Alarm, Inspect, Inspected, Routed, Routing, Switch
from spectrasort.line.photo_eye import PhotoEye, Sighting
from spectrasort.verdict import Verdict

Command = Switch | Inspect | Routed | Alarm
_GOLDEN = 0.6180339887  # its multiples spread evenly, and fall in step with no pattern of the feed


def nanoseconds(milliseconds: float) -> int:
    return round(milliseconds * 1e6)


@dataclass(eq=False, slots=True)
class Item:
    number: int
    sighting: Sighting
    routing: Routing | None
    asked: Inspect | None = None
    answer: Inspected | None = None
    decision_us: float | None = None
    valve: str | None = None
    """The lane whose valve is to fire for it."""
    audited: bool = False
    routed: bool = False
    # On a belt: the travel at which its ends passed the eye, and whether a valve has taken it off.
    head_mm: float = 0.0
    tail_mm: float = float("inf")
    ejected: bool = False


class Tracker(ABC):
    """Feed it events in order of time, then call `advance` and carry out what it returns."""

    def __init__(self, config: Config, now: int, blocked: bool, first_item: int = 1) -> None:
        self.next_item = first_item
        self._config, self._commands = config, list[Command]()
        self._eye = PhotoEye(nanoseconds(config.gpio.debounce_ms), now, blocked)
        self._routing: Routing | None = None
        self._feeding, self._quiet_since, self._silent = False, now, False
        self._unrouted: dict[int, Item] = {}
        self._off_at: dict[str, int] = {}

    @property
    def cleared(self) -> bool:
        """Whether anything that was on the line before this tracker started has gone."""
        return True

    @property
    def beam_empty(self) -> bool:
        return self._eye.sighting is None

    @property
    def upcoming(self) -> int:
        """The first item that the feeder has yet to let through."""
        return self.next_item

    @abstractmethod
    def drained(self, now: int) -> bool:
        """Whether all that the feeder has let go has arrived, and been dealt with as far as it can be."""

    @property
    def in_flight(self) -> int:
        return len(self._unrouted)

    @property
    def busy_until(self) -> int | None:
        """When the last pulse under way will end."""
        return max(self._off_at.values(), default=None)

    def orders(self, now: int, routing: Routing | None, feeding: bool) -> None:
        """With no `routing`, new items fall back."""
        if feeding and not self._feeding:
            self._quiet_since = now
        self._routing, self._feeding = routing, feeding

    def edge(self, time: int, blocked: bool, after_loss: bool = False) -> None:
        after_loss |= blocked == self._eye.blocked
        if after_loss:
            self._commands.append(Alarm("lost-edges", "Edges of the photo-eye were lost. Check it for chatter."))
        else:
            self._settle(time)
        self._eye.edge(time, blocked, after_loss)

    def inspected(self, now: int, answer: Inspected) -> None:
        item = self._unrouted.get(answer.item)
        if item and item.asked and item.routing and not item.answer:
            item.answer = answer
            lit_until = item.asked.end_ns or (answer.exposure_ns or (now, now))[1]
            item.decision_us = (now - lit_until) / 1e3
            if answer.decision and answer.verdict is Verdict.OK and item.routing.mode == "sort":
                name = item.routing.lanes[answer.decision.label]
                if lane := self._config.lanes.get(name):
                    item.audited = item.number * _GOLDEN % 1 < lane.audit
                    item.valve = None if item.audited else name
            self._decided(item, answer)

    def halt(self, now: int, grace_ns: int = 0) -> None:
        """Nothing in flight can be trusted: it all falls back, and pulses end within `grace_ns`."""
        self._off_at = {pin: min(time, now + grace_ns) for pin, time in self._off_at.items()}
        for item in list(self._unrouted.values()):
            self._route(item, Verdict.FAULT)

    def advance(self, now: int) -> list[Command]:
        self._settle(now)
        self._advance(now)
        for pin in [pin for pin, time in self._off_at.items() if time <= now]:
            del self._off_at[pin]
            self._commands.append(Switch(pin, False))
        limit = self._config.alarms.silent_s
        if self._feeding and not self._silent and now - self._quiet_since > limit * 1e9:
            self._silent = True
            self._commands.append(Alarm("silent", f"No item for {limit:g} s. Check the hopper and the photo-eye."))
        commands, self._commands = self._commands, []
        return commands

    def deadline(self, now: int) -> int | None:
        """When `advance` is next due, if no event comes first."""
        times = [self._eye.deadline, self.next_pulse(now), self._next_chore(), *self._off_at.values()]
        return min((time for time in times if time is not None), default=None)

    @abstractmethod
    def next_pulse(self, now: int) -> int | None:
        """When the next valve is due on: the one deadline that is worth spinning for."""

    def resume(self, now: int) -> None:  # noqa: B027
        """The operator has dealt with an alarm."""

    @abstractmethod
    def _entered(self, sighting: Sighting) -> None: ...

    @abstractmethod
    def _left(self, sighting: Sighting) -> None: ...

    @abstractmethod
    def _decided(self, item: Item, answer: Inspected) -> None: ...

    @abstractmethod
    def _advance(self, now: int) -> None: ...

    @abstractmethod
    def _next_chore(self) -> int | None: ...

    def _settle(self, now: int) -> None:
        entered, left = self._eye.settle(now)
        if entered:
            self._quiet_since = now
            if self._silent:
                self._silent = False
                self._commands.append(Alarm("silent", None))
            self._entered(entered)
        if left:
            self._left(left)

    def _new_item(self, sighting: Sighting) -> Item:
        item = self._unrouted[self.next_item] = Item(self.next_item, sighting, self._routing)
        self.next_item += 1
        return item

    def _ask(self, item: Item, routing: Routing, start_ns: int, end_ns: int | None) -> None:
        item.asked = Inspect(item.number, routing.setup, start_ns, end_ns, routing.mode in ("sort", "shadow"))
        self._commands.append(item.asked)

    def _pulse(self, pin: str, until: int) -> None:
        """Pulses that overlap become one."""
        if pin not in self._off_at:
            self._commands.append(Switch(pin, True))
        self._off_at[pin] = max(until, self._off_at.get(pin, until))

    def _route(self, item: Item, verdict: Verdict, due_ns: int | None = None) -> None:
        """Give an item its one lane."""
        if item.routed:
            return
        del self._unrouted[item.number]
        item.routed, item.ejected = True, verdict is Verdict.OK and item.valve is not None
        answer = item.answer or Inspected(item.number, verdict)
        self._commands.append(
            Routed(
                item.number,
                item.sighting.first_ns,
                item.routing.setup if item.routing else None,
                item.valve if item.valve and item.ejected else self._config.fallback.name,
                verdict,
                answer.decision,
                answer.exposure_ns,
                item.decision_us,
                due_ns,
                "audit" if item.audited else item.routing.mode if item.routing else "sort",
                answer.stopped_at,
            )
        )
