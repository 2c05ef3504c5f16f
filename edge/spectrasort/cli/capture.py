"""The commands for which the operator passes a few items."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from typer import Exit, Option

from spectrasort.cli.display import answer, counts, err, out, table
from spectrasort.cli.journal import show_item
from spectrasort.cli.lines import Line, ask
from spectrasort.cli.options import AsJson, print_json
from spectrasort.errors import InputError
from spectrasort.journal.checks import BASELINE

Patience = Annotated[float, Option("--timeout", metavar="SECONDS", help="The longest wait for the next item.")]
_PAUSED = "The line is paused. `spectrasort resume` starts it."


def capture(
    line: Line = None,
    label: Annotated[str | None, Option(help="The class of the items.")] = None,
    count: Annotated[int, Option(help="How many.")] = 5,
    by_hand: Annotated[bool, Option("--by-hand", help="Keep a belt's feeder off, to lay them on by hand.")] = False,
    forget: Annotated[bool, Option("--forget", help="Drop the labels of the last day's captures instead.")] = False,
    timeout_s: Patience = 120,
    as_json: AsJson = False,
) -> None:
    """Wait for the line to empty, then record the next items as labelled. Leave only those in the hopper first."""
    if forget == bool(label):
        raise InputError("Give the items' class with --label, or else --forget.")
    if forget:
        done = ask(line, "forget_captures")
        text = f"Forgot {done['forgotten']} labels."
    else:
        done = _attended(line, "capture", label=label, count=count, by_hand=by_hand, timeout_s=timeout_s)
        text = f"Captured {done['taken']} of {count}. So far: {counts(ask(line, 'captured')['counts'])}. {_PAUSED}"
    answer(done, text, as_json)
    raise Exit(not forget and done["taken"] < count)


def step(line: Line = None, timeout_s: Patience = 120, as_json: AsJson = False) -> None:
    """Sort one item and give its number, to label it by later. On a belt, lay it on by hand."""
    (print_json if as_json else show_item)(_attended(line, "step", timeout_s=timeout_s))
    err.print(_PAUSED)


def check(
    line: Line = None,
    sample: Annotated[str, Option(help="Its name. Each has a chart of its own.")] = "check",
    timeout_s: Patience = 120,
    as_json: AsJson = False,
) -> None:
    """Measure a check sample as the next item. The exit status is 1 if it is outside its control limits."""
    chart = _attended(line, "check", sample=sample, timeout_s=timeout_s)
    if as_json:
        print_json(chart)
    else:
        rows = [
            (name, *("" if n is None else f"{n:.5g}" for n in (each["points"][-1]["value"], each["low"], each["high"])))
            for name, each in chart["measures"].items()
        ]
        verdict = {
            None: f"The first {BASELINE} checks set the limits; take them on different days.",
            True: "It is within its limits.",
            False: "It is OUTSIDE its limits. Take references, and check it again.",
        }
        out.print(table(["", "now", "lower limit", "upper limit"], rows))
        out.print(f"\n{verdict[chart['in_control']]} {_PAUSED}")
    raise Exit(chart["in_control"] is False)


def _attended(line: str | None, command: str, **arguments: object) -> dict[str, Any]:
    """Says when to pass the items and how many have counted. Ctrl-C ends the wait, and keeps those."""
    said = None
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(ask, line, command, **arguments)
        try:
            while not reply.done():
                if (
                    (task := ask(line, "status")["task"])
                    and task["kind"] == command
                    and said != (said := _progress(task))
                ):
                    err.print(said)
                time.sleep(0.1)
        except KeyboardInterrupt:
            ask(line, "cancel")
        return reply.result()


def _progress(task: dict[str, Any]) -> str:
    if task["waiting"]:
        return "Waiting for the line to empty."
    skipped = f" {task['skipped']} were badly lit or too close: pass them again." if task["skipped"] else ""
    return f"Pass the items: {task['taken']} of {task['count']}.{skipped}"
