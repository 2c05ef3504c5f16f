"""The commands that talk to the running service."""

from enum import Enum
from typing import Annotated

from typer import Argument

from spectrasort.cli.display import answer, facts, out, status_table
from spectrasort.cli.lines import Line, ask, state_of, subcommands
from spectrasort.cli.options import AsJson, print_json
from spectrasort.line import control

lot = subcommands("Begin or end a lot. An item is known by its lot, lane and position.")


class Switch(str, Enum):
    ON = "on"
    OFF = "off"


class Kind(str, Enum):
    DARK = "dark"
    WHITE = "white"


def status(line: Line = None, as_json: AsJson = False) -> None:
    """Show the running line's state, counts and alarms."""
    found = control.ask(state_of(line), "status")
    if as_json:
        print_json(found)
        return
    ages = [
        f"{kind} {age / 60:.0f} min old" for kind in ("dark", "white") if (age := found[f"{kind}_age_s"]) is not None
    ]
    about = {
        "line": found["name"] + ("" if found["realtime"] else ", without real-time priority"),
        "model": f"{found['model']} as {found['variant']}, for {found['product']}" if found["model"] else "none",
        "lot": found["lot"] or "none",
        "instrument": found["instrument"] or "none",
        "references": ", ".join(ages) or "none",
    }
    out.print(facts(about), "", status_table(found), sep="\n")


def reference(
    kind: Annotated[Kind, Argument(metavar="dark|white")], line: Line = None, as_json: AsJson = False
) -> None:
    """Stop the feeder, wait for the beam to empty, and take a reference.

    Without a shutter or lamp pin, block the light yourself for the dark.
    """
    taken = ask(line, kind.value)
    change = f" It has {taken['light']:.0%} of the last one's light." if taken.get("light") else ""
    answer(taken, f"The {kind.value} is stored.{change} {taken['lacking'] or 'The references are complete.'}", as_json)


def pause(line: Line = None, as_json: AsJson = False) -> None:
    """Stop the feeder until `resume`, even across a restart. Items in flight are still sorted."""
    answer(ask(line, "pause"), "Paused.", as_json)


def resume(line: Line = None, as_json: AsJson = False) -> None:
    """Clear the alarms that stopped the line, and start the feeder again."""
    answer(ask(line, "resume"), "Resumed.", as_json)


def shadow(switch: Annotated[Switch, Argument(metavar="on|off")], line: Line = None, as_json: AsJson = False) -> None:
    """In shadow the line decides and records, and ejects nothing, even after a restart."""
    on = switch is Switch.ON
    answer(ask(line, "shadow", on=on), "In shadow: no valve fires." if on else "Valves fire again.", as_json)


@lot.command()
def begin(name: str, line: Line = None, as_json: AsJson = False) -> None:
    """Begin a lot with the next item, ending the one before."""
    lots = ask(line, "begin_lot", name=name)
    answer(lots, f"Lot {lots['lot']} has begun.", as_json)


@lot.command()
def end(line: Line = None, as_json: AsJson = False) -> None:
    """End the lot. `spectrasort journal report` gives its report."""
    lots = ask(line, "end_lot")
    answer(lots, f"Lot {lots['ended']} has ended.", as_json)
