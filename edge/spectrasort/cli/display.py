"""Results for people. Users' text is never read as markup."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from spectrasort.cli.options import print_json
from spectrasort.model.manifest import Manifest, Scores, Share

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def answer(content: object, text: str, as_json: bool) -> None:
    print_json(content) if as_json else out.print(text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(box=None, pad_edge=False, show_header=any(header))
    for name in header:
        result.add_column(name, overflow="fold")
    for row in rows:
        result.add_row(*map(str, row))
    return result


def facts(pairs: Mapping[str, object]) -> Table:
    return table(["", ""], pairs.items())


def clock_time(unix_s: float | None) -> str:
    return "" if unix_s is None else time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(unix_s))


def counts(numbers: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number}" for name, number in numbers.items() if number) or "none"


def show_scores(title: str, scores: Scores, manifest: Manifest) -> None:
    out.print(f"{title}: {scores.rows} rows in {scores.groups} groups, with 95 % intervals")
    summary: dict[str, object] = {
        "accuracy": scores.accuracy,
        "balanced accuracy": scores.balanced_accuracy,
        "kappa": f"{scores.kappa:.3f}",
        "verdicts": counts(scores.verdicts),
    }
    if scores.ok_accuracy:
        summary["accuracy when ok"] = f"{scores.ok_accuracy}, mean probability {scores.ok_probability:.1%}"
    for name, loss in scores.losses.items():
        summary[f"{name} given another class"] = f"{loss}, allowed {1 - manifest.thresholds.protect[name].share:.1%}"
    out.print(facts(summary), "", sep="\n")
    rows = []
    for (name, own), row in zip(scores.classes.items(), scores.confusion, strict=True):
        taken = sorted(zip(manifest.classes, row, strict=True), key=lambda pair: -pair[1])
        mistaken = counts(dict([pair for pair in taken if pair[0] != name][:3]))
        rows.append((name, own.rows, f"{own.precision:.1%}", f"{own.recall:.1%}", f"{own.f1:.3f}", mistaken))
    out.print(table(["class", "rows", "precision", "recall", "F1", "most taken for"], rows))


def show_variants(manifest: Manifest) -> None:
    rows = [
        (
            name + " (default)" * (name == manifest.default_variant),
            f"{variant.check.agreement:.1%} of {variant.check.held_out_rows} held-out decisions",
            f"{variant.check.largest_difference:.1e}",
        )
        for name, variant in manifest.variants.items()
    ]
    out.print(table(["variant", "agrees with PyTorch on", "largest difference"], rows))


def show_adaptation(summary: Mapping[str, Any]) -> None:
    before, after = (Share(**summary[when]) for when in ("before", "after"))
    out.print(f"{summary['labelled']} labelled and {summary['unlabelled']} unlabelled spectra, with 95 % intervals")
    name = "error after" if summary["adapted"] else "error if adapted"
    out.print(facts({"error before": before, name: f"{after}, on held-out rows"}))
    out.print("An `unknown` counts as an error.", summary["advice"], sep="\n")
    for note in summary["notes"]:
        err.print(note)


def status_table(status: Mapping[str, Any]) -> Table:
    total = max(status["items"], 1)
    return facts(
        {
            "state": f"{status['state']}. {status['advice']}".strip(". "),
            "items": f"{status['items']} at {status['items_per_second']:.1f} a second",
            **{
                f"  {lane}": f"{n:>7} {n / total:6.1%} {'█' * round(30 * n / total)}"
                for lane, n in status["lanes"].items()
            },
            "verdicts": counts(status["verdicts"]),
            **{f"alarm {name}": detail for name, detail in status["alarms"].items()},
        }
    )


def show_simulation(report: Mapping[str, Any]) -> None:
    def timing(name: str) -> str:
        return (
            "none"
            if report[name]["p50"] is None
            else ", ".join(f"{k} {v:.0f}" for k, v in report[name].items()) + " µs"
        )

    def percent(share: float | None) -> str:
        return "no labels" if share is None else f"{share:.1%}"

    bins = [
        (
            name,
            total,
            f"{contents.get(name, 0) / total:.1%}" if total and name in report["classes"] else "",
            counts(contents),
        )
        for name, contents in report["bins"].items()
        for total in [sum(contents.values())]
    ]
    out.print(table(["bin", "items", "purity", "holds"], bins), "", sep="\n")
    summary = {
        "simulated items": f"{report['items']} at {report['items_per_second']:.1f} a second, "
        + ("held" if report["held"] else "NOT held"),
        "misrouted": report["misrouted"],
        "fell back": counts(report["fallback"]),
        "accuracy when ok": f"{percent(report['accuracy'])}; predict gives {percent(report['predict']['accuracy'])}",
        "decision": f"{timing('decision_us')}, with {report['variant']}",
        "valve lateness": timing("valve_late_us") + ("" if report["realtime"] else ", without real-time priority"),
        "simulator's own lag": timing("simulator_lag_us"),
    }
    out.print(facts(summary))
    if not report["held"]:
        out.print(
            "\nA rate is held when none is misrouted, under 0.1 % are late, crowded, stale or fault, and the rest "
            "match predict. A lag of milliseconds in the simulator means that this computer stalled."
        )
