"""A line's one config file. `docs/config.md` describes each key."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from spectrasort.console.settings import ConsoleSettings
from spectrasort.devices.gpio import ENCODER, PHOTO_EYE
from spectrasort.devices.settings import GpioSettings, Input, Pin, SpectrometerSettings
from spectrasort.schema import Schema, read_toml, validate
from spectrasort.spectra.signal import Signal

STATE_ROOT = Path("/var/lib/spectrasort")
Fraction = Annotated[float, Field(ge=0, le=1)]
AlarmName = Literal[
    "silent",
    "stuck",
    "overlong",
    "overrun",
    "lost-edges",
    "encoder",
    "repeated",
    "fallback-share",
    "lane-share",
    "dim",
    "drift",
    "check",
]


class Lane(Pin):
    """A bin, and the valve that sends items into it."""

    classes: Annotated[tuple[str, ...], Field(min_length=1)]
    distance_mm: PositiveFloat | None = None
    lag_ms: Annotated[float, Field(ge=0, le=1000)] = 0.0
    pulse_ms: Annotated[float, Field(gt=0, le=2000)]
    share: tuple[Fraction, Fraction] = (0.0, 1.0)
    audit: Fraction = 0.0


class Fallback(Schema):
    """Where an item lands when no valve fires."""

    name: Annotated[str, Field(min_length=1)] = "fallback"
    classes: tuple[str, ...] = ()
    mixed: bool = False


class Belt(Schema):
    speed_mm_s: PositiveFloat
    """The speed or, with an encoder, the top speed."""
    mm_per_tick: PositiveFloat | None = None
    item_mm: tuple[PositiveFloat, PositiveFloat]
    feeder_to_eye_mm: NonNegativeFloat = 300.0
    eye_to_beam_mm: NonNegativeFloat = 0.0
    beam_mm: NonNegativeFloat = 2.0
    jet_mm: NonNegativeFloat = 2.0
    tolerance_mm: NonNegativeFloat = 1.0

    @property
    def doubt_mm(self) -> float:
        """How far an item may be from where it is thought to be."""
        return self.tolerance_mm + 2 * (self.mm_per_tick or 0)


class Indexed(Schema):
    settle_ms: NonNegativeFloat = 20.0
    advance_ms: PositiveFloat = 20.0
    retry_ms: PositiveFloat = 2000.0
    give_up_points: Annotated[float, Field(ge=0, le=10)] = 0.0


class Inference(Schema):
    variant: str | None = None
    providers: tuple[str, ...] = ()
    budget_ms: PositiveFloat = 20.0


class ReferenceSettings(Schema):
    warm_up_minutes: NonNegativeFloat = 15.0
    expire_hours: PositiveFloat = 12.0
    scans: Annotated[int, Field(ge=2, le=200)] = 16
    white_exposure_ms: Annotated[float, Field(gt=0, le=10_000)] | None = None
    attenuator: Annotated[float, Field(gt=0, le=1)] = 1.0
    eye_sees_tile: bool = False
    settle_ms: NonNegativeFloat = 500.0
    subtract_dark: bool = True


class AlarmSettings(Schema):
    silent_s: PositiveFloat = 60.0
    window: Annotated[int, Field(ge=10, le=100_000)] = 200
    most_fallback: Fraction = 0.5
    least_light: Fraction = 0.7
    stop: tuple[AlarmName, ...] = ("stuck", "encoder", "repeated", "fallback-share", "lane-share")


class JournalSettings(Schema):
    most_mb: Annotated[float, Field(ge=1)] = 4000.0
    hold_days: NonNegativeFloat = 0.0


class Collecting(Schema):
    """What to record while the line has no model."""

    signal: Signal
    range_nm: tuple[PositiveFloat, PositiveFloat]


class Simulation(Schema):
    """What the simulated line is fed with, and how good its instrument is."""

    data: Path | None = None
    rate: PositiveFloat = 20.0
    items: PositiveInt | None = None
    seed: int = 0
    light: Annotated[float, Field(gt=0)] = 0.7
    shot_noise: bool = False
    round_counts: bool = False
    speeds: tuple[tuple[PositiveFloat, Fraction], ...] = ()


class Config(Schema):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$")]
    model: Path | None = None
    collecting: Collecting | None = None
    state_dir: Path | None = None
    spectrometer: SpectrometerSettings
    gpio: GpioSettings
    belt: Belt | None = None
    indexed: Indexed | None = None
    lanes: Annotated[dict[str, Lane], Field(min_length=1)]
    fallback: Fallback = Fallback()
    inference: Inference = Inference()
    references: ReferenceSettings = ReferenceSettings()
    alarms: AlarmSettings = AlarmSettings()
    journal: JournalSettings = JournalSettings()
    console: ConsoleSettings = ConsoleSettings()
    simulation: Simulation | None = None

    @property
    def state(self) -> Path:
        return self.state_dir or STATE_ROOT / self.name

    @property
    def needs_rig(self) -> bool:
        """Whether it describes a simulated machine that has yet to be built."""
        return bool(self.simulation) and "rig" not in self.gpio.options

    @property
    def white_exposure_ms(self) -> float:
        return self.references.white_exposure_ms or self.spectrometer.exposure_ms

    @property
    def inputs(self) -> dict[str, Input]:
        named = {PHOTO_EYE: self.gpio.photo_eye, ENCODER: self.gpio.encoder}
        interlocks = {f"interlock {name}": pin for name, pin in self.gpio.interlocks.items()}
        return {name: pin for name, pin in named.items() if pin} | interlocks

    @property
    def outputs(self) -> dict[str, Pin]:
        """The pins that actuation drives."""
        named = {"feeder": self.gpio.feeder, "ready": self.gpio.ready, "fault": self.gpio.fault}
        valves: dict[str, Pin] = {valve_of(name): lane for name, lane in self.lanes.items()}
        return valves | {name: pin for name, pin in named.items() if pin}

    @property
    def optics(self) -> dict[str, Pin]:
        """The pins that the supervisor drives."""
        return {name: pin for name, pin in {"lamp": self.gpio.lamp, "shutter": self.gpio.shutter}.items() if pin}

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        users = defaultdict(list)
        for name, pin in {**self.inputs, **self.outputs, **self.optics}.items():
            users[str(pin.pin).removeprefix("GPIO")].append(name)
        faults = [
            f"pin {pin} is used by {' and '.join(names)}. Give each its own."
            for pin, names in users.items()
            if len(names) > 1
        ]
        if not (self.model or self.collecting):
            faults.append("model: missing. Name a model file or, to gather spectra for one, add [collecting].")
        if (self.belt is None) == (self.indexed is None):
            faults.append("a line is a belt or an indexed feeder. Give exactly one of [belt] and [indexed].")
        if bool(self.gpio.encoder) != bool(self.belt and self.belt.mm_per_tick):
            faults.append("an encoder needs both gpio.encoder and belt.mm_per_tick.")
        if self.indexed and not self.gpio.feeder:
            faults.append("an indexed feeder needs gpio.feeder, the pin that signals it on.")
        if self.belt and self.belt.item_mm[0] > self.belt.item_mm[1]:
            faults.append("belt.item_mm is the shortest item and then the longest.")
        for name, lane in self.lanes.items():
            if (lane.distance_mm is None) == bool(self.belt):
                faults.append(
                    f'lane "{name}": a valve on a belt needs distance_mm, and one on an indexed feeder has none.'
                )
            if lane.share[0] > lane.share[1]:
                faults.append(f'lane "{name}": share is the least and then the most.')
        for name, count in Counter(name.casefold() for name in [*self.lanes, self.fallback.name]).items():
            if count > 1:
                faults.append(f'"{name}" names two lanes, or a lane and the fallback lane. Rename one.')
        if self.fallback.classes and not self.fallback.mixed:
            faults.append(
                f"doubtful items also land in the fallback lane, among class {self.fallback.classes[0]}. "
                "If that is meant, set fallback.mixed = true; if not, give the class a valve."
            )
        if len({self.gpio.driver == "simulated", self.spectrometer.driver == "simulated", bool(self.simulation)}) > 1:
            faults.append('[simulation] goes with driver = "simulated" in both [gpio] and [spectrometer].')
        if faults:
            raise ValueError("\n".join(faults))
        return self


def valve_of(lane: str) -> str:
    """The name of a lane's pin."""
    return f"valve {lane}"


def load_config(path: Path) -> Config:
    """Paths in the file are relative to its folder, and the line is named after the file unless it says otherwise."""
    content = read_toml(path).unwrap()
    content.setdefault("name", path.stem)
    nested = (content.get("simulation"), "data"), (content.get("console"), "password_file")
    for section, key in (content, "model"), (content, "state_dir"), *nested:
        if isinstance(section, dict) and isinstance(section.get(key), str):
            section[key] = path.absolute().parent / Path(section[key]).expanduser()
    return validate(Config, content, path)
