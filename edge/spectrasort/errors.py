"""The errors that users see. Each message names the place, the cause and the next step."""

from collections.abc import Sequence

MODEL_KEPT = 3
"""The exit status when adapting would gain nothing."""


class SpectrasortError(Exception):
    """A fault while running."""

    exit_status = 1


class InputError(SpectrasortError, ValueError):
    """A file, setting or argument that cannot be used."""

    exit_status = 2


class DeviceError(SpectrasortError):
    """A spectrometer or GPIO chip that is missing or does not answer properly."""


def some(things: Sequence[object], most: int = 8) -> str:
    """The first few of a list that may be long, for a message."""
    more = f" and {len(things) - most} more" if len(things) > most else ""
    return ", ".join(map(str, things[:most])) + more


def explain(error: Exception) -> str:
    """For what a driver raised, which may be anything."""
    return str(error) if isinstance(error, SpectrasortError) else f"{type(error).__name__}: {error}"
