import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from spectrasort.cli.display import answer, clock_time, counts, err, facts, out, table
from spectrasort.cli.lines import Line, ask, state_of, subcommands
from spectrasort.cli.options import AsJson, print_json
from spectrasort.errors import InputError
from spectrasort.files import atomic_write, check_output
from spectrasort.journal import exporting, items, labels, lots, review
from spectrasort.journal.database import FILE_NAME, changing, reading
from spectrasort.journal.items import Selection
from spectrasort.line.control import NotRunning
from spectrasort.model.file import load_model
from spectrasort.model.manifest import Share
from spectrasort.spectra.writing import check_table_name, write_parts

_TIMES = [f"%Y{d}%m{d}%d{clock}" for d in "-/" for clock in ("", " %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S")]
Lot = Annotated[str | None, Option(help="Only this lot.")]
Since = Annotated[
    datetime | None, Option(formats=_TIMES, metavar="TIME", help='From this local time: "2027-03-01 22:00".')
]
Until = Annotated[datetime | None, Option(formats=_TIMES, metavar="TIME", help="Up to this local time.")]
_LISTED = 50

journal = subcommands("Read the record of every item, whether or not the line is running.")


@journal.command()
def show(item: Annotated[int, Argument(min=1, max=lots.NO_END)], line: Line = None, as_json: AsJson = False) -> None:
    """Say why an item went where it did."""
    with reading(state_of(line)) as database:
        (print_json if as_json else show_item)(items.explain(database, item))


@journal.command()
def export(
    line: Line = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The CSV to write. Default: standard output.")] = None,
    lot: Lot = None,
    since: Since = None,
    until: Until = None,
    spectra: Annotated[
        bool, Option("--spectra", help="Write the labelled items' spectra, as a table for train.")
    ] = False,
    unlabelled: Annotated[bool, Option("--unlabelled", help="With --spectra: the items with no label too.")] = False,
) -> None:
    """Write one row for each item."""
    state, selection = state_of(line), _selection(lot, since, until)
    if output:
        check_output(output, state / FILE_NAME)
    with reading(state) as database:
        if not (spectra or unlabelled):
            with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as stream:
                count = exporting.write_records(database, selection, stream)
        elif output:
            check_table_name(output)
            wanted = "mode != 'check'" if unlabelled else "source IN ('capture', 'late')"
            selection = replace(selection, condition=f"{items.WELL_LIT} AND {wanted}")
            count = write_parts(exporting.spectra_parts(database, selection), output)
        else:
            raise InputError("Name the table for the spectra with -o.")
    err.print(f"Wrote {count} items.")


@journal.command()
def label(
    file: Annotated[Path, Argument(help="A table of `label` and `item`, or of `label`, `lot`, `lane` and `position`.")],
    line: Line = None,
    as_json: AsJson = False,
) -> None:
    """Attach what items turned out to be. A label replaces an earlier one."""
    with reading(state := state_of(line)) as database:
        truths = labels.read_labels(database, file)
    try:
        ask(line, "label", pairs=list(truths.items()))
    except NotRunning:
        with changing(state) as database:
            labels.attach(database, truths, "late")
    given = Counter(truths.values())
    answer({"labelled": len(truths), "counts": given}, f"Labelled {len(truths)} items: {counts(given)}.", as_json)


@journal.command()
def evaluate(
    line: Line = None, lot: Lot = None, since: Since = None, until: Until = None, as_json: AsJson = False
) -> None:
    """Estimate the accuracy on the line from the labels that came later."""
    with reading(state_of(line)) as database:
        found = review.evaluate(database, _selection(lot, since, until))
    if as_json:
        print_json(found)
        return
    shares = {"accuracy when ok": found["ok_accuracy"]}
    shares |= {f"purity of {name}": share for name, share in found["purity"].items()}
    shares |= {f"{name} given another class": share for name, share in found["losses"].items()}
    out.print(f"{found['labelled']} labels stand for {found['items']} items, with 95 % intervals")
    out.print(facts({name: Share(**share) for name, share in shares.items() if share}))
    if found["unsampled"]:
        out.print(
            f"\nNo label covers these decisions, so they are left out: {counts(found['unsampled'])}. "
            "Label some of each; `audit` in a lane, or `spectrasort shadow on`, keeps rejects for that."
        )


@journal.command()
def replay(
    model: Annotated[Path, Option(metavar="FILE", help="The model to try.")],
    line: Line = None,
    lot: Lot = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Run recorded spectra through a model, and list the decisions that would change."""
    total, changes = 0, list[tuple[int, str | None, str, str, str]]()
    with reading(state_of(line)) as database:
        for row, decision in review.replay(database, _selection(lot, since, until), load_model(model)):
            total += 1
            if (row["label"], row["verdict"]) != (decision.label, decision.verdict):
                changes.append((row["id"], row["label"], row["verdict"], decision.label, str(decision.verdict)))
    header = ["item", "was", "was_verdict", "would_be", "would_be_verdict"]
    if as_json:
        print_json({"items": total, "changes": [dict(zip(header, change, strict=True)) for change in changes]})
        return
    out.print(f"{len(changes)} of {total} decisions would change.")
    if changes:
        kinds = Counter(change[1:] for change in changes).most_common()
        out.print(table(["items", "was", "", "would be", ""], [(count, *kind) for kind, count in kinds]))
        out.print(f"\nThe first {min(_LISTED, len(changes))}; --json lists them all.")
        out.print(table(["item", "was", "", "would be", ""], changes[:_LISTED]))


@journal.command()
def report(lot: str, line: Line = None, as_json: AsJson = False) -> None:
    """Give a lot's counts, fallbacks, alarms, models and references."""
    with reading(state_of(line)) as database:
        found = lots.report(database, lot)
    if as_json:
        print_json(found)
        return
    rows = [
        ("lot", f"{found['lot']}, from {clock_time(found['began'])} to {clock_time(found['ended']) or 'now'}"),
        ("items", found["items"]),
        *((name, counts(found[name])) for name in ("lanes", "classes", "fallbacks", "modes")),
        *(("no record", f"{gap['count'] or 'some'} items: {gap['reason']}") for gap in found["gaps"]),
        *(("model", f"{each['model']} as {each['variant']}, for {each['items']} items") for each in found["models"]),
        *(
            ("references", f"{_references(each['instrument'], each['dark'], each['white'])}, for {each['items']} items")
            for each in found["references"]
        ),
        *(
            (kind, f"{clock_time(each['time'])}  {each['detail']}")
            for kind in ("alarm", "change")
            for each in found[f"{kind}s"]
        ),
    ]
    out.print(table(["", ""], rows))


def show_item(item: dict[str, Any]) -> None:
    def milliseconds(column: str) -> str:
        return f"{(item[column] - item['detected_ns']) / 1e6:.1f}"

    about = {
        "item": f"{item['id']}, at {clock_time(item['time'])}",
        "place": item["lot"] and f"lot {item['lot']}, lane {item['lane']}, position {item['position']}",
        "decision": item["label"] and f"{item['label']} with probability {item['probability']:.3f}, {item['verdict']}",
        "novelty": item["novelty"] and f"{item['novelty']:.2f}, where over 1 is unknown",
        "label": item["truth"] and f"{item['truth']} ({item['source']})",
        "model": item["model"] and f"{item['model']} as {item['variant']}",
        "references": item["instrument"] and _references(item["instrument"], item["dark_taken"], item["white_taken"]),
        "light": item["exposure_end_ns"]
        and f"{milliseconds('exposure_start_ns')} to {milliseconds('exposure_end_ns')} ms after the photo-eye saw it",
        "scans": item["stopped_at"] and f"{item['stopped_at']} were enough",
        "decided": item["decision_us"] and f"{item['decision_us']:.0f} µs after its light ended",
        "valve": item["valve_late_us"] and f"{item['valve_late_us']:.0f} µs late",
    }
    out.print(item["why"] + "\n")
    out.print(facts({name: text for name, text in about.items() if text}))


def _references(instrument: str, dark: float | None, white: float | None) -> str:
    taken = [f"{kind} of {clock_time(when)}" for kind, when in (("dark", dark), ("white", white)) if when]
    return ", ".join([instrument, *taken])


def _selection(lot: str | None, since: datetime | None, until: datetime | None) -> Selection:
    return Selection(lot, since.timestamp() if since else None, until.timestamp() if until else None)
