"""The commands that talk to the running service."""

from enum import Enum
from typing import Annotated

from typer import Argument

from spectrasort.cli.display import facts, out, status_table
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
    answer = control.ask(state_of(line), "status")
    if as_json:
        print_json(answer)
        return
    ages = [
        f"{kind} {age / 60:.0f} min old" for kind in ("dark", "white") if (age := answer[f"{kind}_age_s"]) is not None
    ]
    about = {
        "line": answer["name"] + ("" if answer["realtime"] else ", without real-time priority"),
        "model": f"{answer['model']} as {answer['variant']}, for {answer['product']}" if answer["model"] else "none",
        "lot": answer["lot"] or "none",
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
    answer = ask(line, kind.value)
    if as_json:
        print_json(answer)
    else:
        change = f" It has {answer['light']:.0%} of the last one's light." if answer.get("light") else ""
        out.print(f"The {kind.value} is stored.{change} {answer['lacking'] or 'The references are complete.'}")


def pause(line: Line = None) -> None:
    """Stop the feeder until `resume`, even across a restart. Items in flight are still sorted."""
    ask(line, "pause")
    out.print("Paused.")


def resume(line: Line = None) -> None:
    """Clear the alarms that stopped the line, and start the feeder again."""
    ask(line, "resume")
    out.print("Resumed.")


def shadow(switch: Annotated[Switch, Argument(metavar="on|off")], line: Line = None) -> None:
    """In shadow the line decides and records, and ejects nothing, even after a restart."""
    ask(line, "shadow", on=switch is Switch.ON)
    out.print("In shadow: no valve fires." if switch is Switch.ON else "Valves fire again.")


@lot.command()
def begin(name: str, line: Line = None) -> None:
    """Begin a lot with the next item, ending the one before."""
    out.print(f"Lot {ask(line, 'begin_lot', name=name)['lot']} has begun.")


@lot.command()
def end(line: Line = None) -> None:
    """End the lot. `spectrasort journal report` gives its report."""
    out.print(f"Lot {ask(line, 'end_lot')['ended']} has ended.")
