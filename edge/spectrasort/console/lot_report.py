"""A lot's report as a table that a spreadsheet opens, in the page's words."""

import csv
import io
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from spectrasort.files import as_cell

_Row = tuple[object, ...]


def report_csv(report: dict[str, Any], words: Mapping[str, str]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    for headings, rows in _tables(report, words):
        writer.writerow(words[heading] for heading in headings)
        writer.writerows([as_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        writer.writerow([])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles Chinese


def _tables(report: dict[str, Any], words: Mapping[str, str]) -> Iterator[tuple[tuple[str, ...], list[_Row]]]:
    def counted(counts: dict[str, int], prefix: str | None = None) -> list[_Row]:
        return [
            (words.get(f"{prefix}.{name}", name) if prefix else name, count, f"{count / report['items']:.2%}")
            for name, count in counts.items()
        ]

    def alarm(event: dict[str, Any]) -> _Row:
        name, _, detail = event["detail"].partition(": ")
        kind, _, which = name.partition(" ")
        return words.get(f"alarm.{kind}", kind).format(which=which), _time(event["time"]), detail

    lot = report["lot"], _time(report["began"]), _time(report["ended"]) or words["lot.open"], report["items"]
    yield ("lot", "report.began", "report.ended", "items"), [lot]
    yield ("report.lane", "items", "report.share"), counted(report["lanes"])
    yield ("report.class", "items", "report.share"), counted(report["classes"])
    yield ("reasons", "items", "report.share"), counted(report["fallbacks"], "verdict")
    yield ("report.mode", "items", "report.share"), counted(report["modes"], "mode")
    yield (
        ("report.model", "items", "report.variant"),
        [(used["model"], used["items"], used["variant"]) for used in report["models"]],
    )
    yield (
        ("report.instrument", "items", "references.dark", "references.white"),
        [
            (used["instrument"], used["items"], _time(used["dark"]), _time(used["white"]))
            for used in report["references"]
        ],
    )
    yield ("report.alarm", "report.time", "report.detail"), list(map(alarm, report["alarms"]))
    yield ("report.change", "report.time"), [(event["detail"], _time(event["time"])) for event in report["changes"]]
    yield (
        ("report.gap", "report.time", "items"),
        [(gap["reason"], _time(gap["time"]), gap["count"]) for gap in report["gaps"]],
    )


def _time(unix_s: float | None) -> str | None:
    """In the sorter's own time zone, which is named because the reader's may differ."""
    return datetime.fromtimestamp(unix_s).astimezone().isoformat(" ", "seconds") if unix_s else None
