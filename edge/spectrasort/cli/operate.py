"""The commands that talk to the running service."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument

from spectrasort.cli.display import facts, out, status_table
from spectrasort.cli.options import AsJson, print_json
from spectrasort.errors import InputError, some
from spectrasort.line.config import STATE_ROOT, load_config
from spectrasort.line.control import ask

Line = Annotated[
    str | None,
    Argument(
        metavar="[LINE]", help="A config file, a state folder or an installed line's name. Default: the only one."
    ),
]


class Kind(str, Enum):
    DARK = "dark"
    WHITE = "white"


def status(line: Line = None, as_json: AsJson = False) -> None:
    """Show the running line's state, counts and alarms."""
    answer = ask(_state_of(line), "status")
    if as_json:
        print_json(answer)
        return
    ages = [
        f"{kind} {age / 60:.0f} min old" for kind in ("dark", "white") if (age := answer[f"{kind}_age_s"]) is not None
    ]
    about = {
        "line": answer["name"] + ("" if answer["realtime"] else ", without real-time priority"),
        "model": f"{answer['model']} as {answer['variant']}",
        "instrument": answer["instrument"] or "none",
        "references": ", ".join(ages) or "none",
    }
    out.print(facts(about), "", status_table(answer), sep="\n")


def reference(
    kind: Annotated[Kind, Argument(metavar="dark|white")], line: Line = None, as_json: AsJson = False
) -> None:
    """Stop the feeder, wait for the beam to empty, and take a reference.

    Without a shutter or lamp pin, block the light yourself for the dark.
    """
    answer = ask(_state_of(line), kind.value, timeout_s=None)
    if as_json:
        print_json(answer)
    else:
        change = f" It has {answer['light']:.0%} of the last one's light." if answer.get("light") else ""
        out.print(f"The {kind.value} is stored.{change} {answer['lacking'] or 'The references are complete.'}")


def pause(line: Line = None) -> None:
    """Stop the feeder until `resume`, even across a restart. Items in flight are still sorted."""
    ask(_state_of(line), "pause")
    out.print("Paused.")


def resume(line: Line = None) -> None:
    """Clear the alarms that stopped the line, and start the feeder again."""
    ask(_state_of(line), "resume")
    out.print("Resumed.")


def _state_of(line: str | None) -> Path:
    if line and Path(line).is_file():
        return load_config(Path(line)).state
    if line and (Path(line) / "control.sock").exists():
        return Path(line)
    installed = {path.name: path for path in sorted(STATE_ROOT.glob("*"))}
    if line in installed or (line is None and len(installed) == 1):
        return installed[line or next(iter(installed))]
    raise InputError(
        f"Name the line by its config file, or one that is installed: {some(list(installed)) or 'none is'}."
    )
