"""Finding the line that a command means."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Typer

from spectrasort.errors import InputError, some
from spectrasort.journal.database import FILE_NAME
from spectrasort.line import control
from spectrasort.line.config import STATE_ROOT, load_config

Line = Annotated[
    str | None,
    Argument(
        metavar="[LINE]", help="A config file, a state folder or an installed line's name. Default: the only one."
    ),
]


def subcommands(summary: str) -> Typer:
    return Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def state_of(line: str | None) -> Path:
    if line and Path(line).is_file():
        return load_config(Path(line)).state
    if line and (Path(line) / FILE_NAME).exists():
        return Path(line)
    installed = {path.name: path for path in sorted(STATE_ROOT.glob("*"))}
    if line in installed or (line is None and len(installed) == 1):
        return installed[line or next(iter(installed))]
    cause = f'There is no line "{line}".' if line else "Say which line." if installed else "No line is installed."
    raise InputError(f"{cause} Give its config file{f', or one of: {some(list(installed))}' if installed else ''}.")


def ask(line: str | None, command: str, **arguments: object) -> dict[str, Any]:
    """Waits for as long as the command takes."""
    return control.ask(state_of(line), command, None, **arguments)
