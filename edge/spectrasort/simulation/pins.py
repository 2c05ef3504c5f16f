"""Simulated GPIO. Edges carry the time at which they physically happened, as the kernel's do."""

import json
import os
import select
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from spectrasort.devices.gpio import ENCODER, PHOTO_EYE, Edge
from spectrasort.devices.settings import GpioSettings, Input, Pin
from spectrasort.simulation.rig import Rig
from spectrasort.simulation.world import NOTICE_NS, open_world

clock = time.monotonic_ns


class SimulatedPins:
    def __init__(self, settings: GpioSettings, inputs: Mapping[str, Input], outputs: Mapping[str, Pin]) -> None:
        self._rig = Rig(settings.options["rig"])
        self._outputs = {name: self._rig.pin(name) for name in outputs}
        for pin in self._outputs.values():
            pin.write(False)
        self._lags_us = Counter[int]()
        if inputs:
            self._world, self._known_until, self._coming = open_world(self._rig), clock(), deque[Edge]()
            self._active = set(self._rig.conditions.active_inputs)
            self._blocked = any(self._world.at_eye(self._known_until, self._known_until + 1))

    def set(self, name: str, active: bool) -> None:
        self._outputs[name].write(active)

    def level(self, name: str) -> bool:
        return self._blocked if name == PHOTO_EYE else name in self._active

    def wait(self, also: Sequence[int], timeout_s: float) -> list[Edge]:
        coming = self._coming
        if timeout_s:
            now = self._look_ahead()
            next_ns = coming[0].time_ns if coming else self._known_until
            select.select(also, [], [], max(min(timeout_s, (next_ns - now) / 1e9), 0))
        now, edges = clock(), []
        if now > self._known_until:
            self._look_ahead()
        while coming and coming[0].time_ns <= now:
            edges.append(edge := coming.popleft())
            if edge.name == PHOTO_EYE:
                self._blocked = edge.active
            self._lags_us[round((now - edge.time_ns) / 1e4) * 10] += 1
        return edges

    def close(self) -> None:
        for pin in self._outputs.values():
            pin.write(False)
        if self._lags_us:
            (self._rig.folder / f"lag-{os.getpid()}.json").write_text(json.dumps(self._lags_us))

    def _look_ahead(self) -> int:
        now, start = clock(), self._known_until
        if start - now < NOTICE_NS // 3:
            end = self._known_until = now + NOTICE_NS * 9 // 10
            edges = [Edge(ENCODER, time_ns, True) for time_ns in self._world.ticks(start, end)]
            for _, enter, leave in self._world.at_eye(start - 1000, end + 1000):
                edges += [
                    Edge(PHOTO_EYE, at, level) for at, level in ((enter, True), (leave, False)) if start < at <= end
                ]
            active = set(self._rig.conditions.active_inputs)
            edges += [Edge(name, start, name in active) for name in active ^ self._active]
            self._active = active
            self._coming.extend(sorted(edges, key=lambda edge: edge.time_ns))
        return now


open_pins = SimulatedPins
