"""The sections of a config that drivers read. `docs/config.md` describes each key."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from spectrasort.schema import Schema

_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Pin(Schema):
    pin: Annotated[NonNegativeInt | str, Field(union_mode="left_to_right")]
    """A line offset on the chip, or a line name."""
    active: Annotated[Literal["high", "low"], _ANY_CASE] = "high"


class Input(Pin):
    pull: Annotated[Literal["none", "up", "down"], _ANY_CASE] = "none"


class GpioSettings(Schema):
    driver: Annotated[Literal["gpiod", "rpi-gpio", "simulated"], _ANY_CASE] = "gpiod"
    chip: str | None = None
    numbering: Annotated[Literal["bcm", "board"], _ANY_CASE] = "bcm"
    photo_eye: Input
    debounce_ms: NonNegativeFloat = 1.0
    encoder: Input | None = None
    feeder: Pin | None = None
    ready: Pin | None = None
    fault: Pin | None = None
    lamp: Pin | None = None
    shutter: Pin | None = None
    interlocks: dict[str, Input] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)


class SpectrometerSettings(Schema):
    driver: Annotated[str, _ANY_CASE] = "seabreeze"
    exposure_ms: Annotated[float, Field(gt=0, le=10_000)]
    scans: Annotated[int, Field(ge=1, le=100)] = 1
    boxcar: Annotated[int, Field(ge=0, le=50)] = 0
    latency_ms: PositiveFloat = 10.0
    buffered_frames: Annotated[int, Field(ge=0, le=100)] = 3
    serial_number: str | None = None
    trigger: NonNegativeInt = 0
    electric_dark: bool = False
    nonlinearity: bool = False
    cooler_c: Annotated[float, Field(ge=-40, le=30)] | None = None
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_scan_a_trigger(self) -> "SpectrometerSettings":
        if self.trigger and self.scans > 1:
            raise ValueError("an external trigger gives one exposure an item, so scans must be 1")
        return self

    @property
    def period_ms(self) -> float:
        """The longest time from one frame to the next."""
        return self.exposure_ms + self.latency_ms
