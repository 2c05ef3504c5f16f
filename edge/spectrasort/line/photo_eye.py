"""Debouncing the photo-eye without moving its timestamps."""

from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Sighting:
    """The eye was blocked from `first_ns` to `last_ns`, with no gap as long as the debounce time."""

    first_ns: int
    last_ns: int
    steady_ns: tuple[int, int]
    """Its longest stretch with no gap at all. Only then was an item surely there."""
    whole: bool = True
    """False if edges were lost, or it began before the line did."""
    confirmed: bool = False


class PhotoEye:
    def __init__(self, debounce_ns: int, now: int, blocked: bool) -> None:
        self._debounce, self.blocked, self.changed_ns = debounce_ns, blocked, now
        self.sighting = Sighting(now, now, (now, now), whole=False) if blocked else None

    @property
    def deadline(self) -> int | None:
        """When the present level will have lasted long enough to mean something."""
        settled = self.sighting is None or (self.blocked and self.sighting.confirmed)
        return None if settled else self.changed_ns + self._debounce

    def edge(self, time: int, blocked: bool, after_loss: bool) -> None:
        """Call `settle(time)` first, unless edges were lost."""
        since = self.changed_ns if after_loss else time
        sighting = self.sighting = self.sighting or Sighting(since, time, (time, time))
        if after_loss:  # anything may have passed since the last edge that was heard
            sighting.whole = False
        elif not blocked and time - self.changed_ns > sighting.steady_ns[1] - sighting.steady_ns[0]:
            sighting.steady_ns = (self.changed_ns, time)
        sighting.last_ns, self.blocked, self.changed_ns = time, blocked, time

    def settle(self, now: int) -> tuple[Sighting | None, Sighting | None]:
        """The sighting that has just proved to be an item, and the one that has just ended."""
        sighting, deadline = self.sighting, self.deadline
        if sighting is None or deadline is None or now < deadline:
            return None, None
        # Chatter that lasts longer than a bounce is something too, though it may never hold steady.
        real = self.blocked or not sighting.whole or sighting.last_ns - sighting.first_ns >= 2 * self._debounce
        entered = sighting if real and not sighting.confirmed else None
        sighting.confirmed |= real
        if self.blocked:
            return entered, None
        self.sighting = None
        return entered, sighting if sighting.confirmed else None
