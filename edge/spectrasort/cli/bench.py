from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from spectrasort.cli.display import err, facts, out, table
from spectrasort.cli.options import AsJson, ModelFile, print_json
from spectrasort.commissioning import latency
from spectrasort.line.config import load_config
from spectrasort.model.file import load_model


def bench(
    model_file: ModelFile,
    config_file: Annotated[
        Path | None, Option("--config", help="Also give this line's highest rate and speed.")
    ] = None,
    calls: Annotated[int, Option(min=10, max=1_000_000, help="For each variant and pace.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """Time a model's decision on this device, for each variant. It touches no spectrometer or pin."""
    variants, config = load_model(model_file).manifest.variants, config_file and load_config(config_file)
    ways = [(name, tuple[str, ...]()) for name in variants]
    if config and config.inference.providers:
        ways += [(name, config.inference.providers) for name in variants if variants[name].runtime == "onnx"]
    results = []
    for name, providers in ways:
        err.print(f"Timing {name}…")
        results.append(latency.measure_variant(model_file, name, providers, calls))
    best = min(results, key=lambda result: result["paced_us"]["p50"])
    found = {
        "variants": results,
        "timer": latency.timer_lateness(calls),
        "device": latency.describe_device(),
        "line": config and latency.line_limits(config, best["paced_us"]["p999"]),
    }
    print_json(found) if as_json else _show(found, best)


def _show(found: dict[str, Any], best: dict[str, Any]) -> None:
    def points(times: dict[str, float]) -> str:
        return " ".join(f"{time:5.0f}" for time in times.values())

    device, timer = found["device"], found["timer"]
    about = {
        name.replace("_c", ", °C"): "not known" if value is None else value or "none" for name, value in device.items()
    }
    about["timer lateness, µs"] = points(timer["late_us"]) + " without real-time priority" * (not timer["realtime"])
    out.print("Times are p50, p99, p99.9 and the maximum.\n")
    out.print(facts(about), "", sep="\n")
    times = [
        (each["variant"], each["back_end"], points(each["paced_us"]), points(each["back_to_back_us"]))
        for each in found["variants"]
    ]
    out.print(
        table(["variant", "back end", f"every {1000 * latency.PACE_S:g} ms, µs", "back to back, µs"], times),
        "",
        sep="\n",
    )
    sizes = [
        (each["variant"], each["size_kb"], each["memory_mb"], f"{each['agreement']:.1%}") for each in found["variants"]
    ]
    out.print(table(["variant", "size, kB", "memory, MB", "agrees with float on"], sizes), "", sep="\n")
    counts = best["histogram"]["counts"]
    bars = [
        (f"{low:.0f} to {high:.0f}", count, "█" * ceil(40 * count / max(counts)))
        for (low, high), count in zip(pairwise(best["histogram"]["edges_us"]), counts, strict=True)
    ]
    out.print(table([f"{best['variant']}, µs", "calls", ""], bars))
    if line := found["line"]:
        out.print("", facts({name: f"{time:.2f} ms" for name, time in line["stages_ms"].items()}), sep="\n")
        limit = (
            "if the feeder took no time"
            if line["belt_mm_s"] is None
            else f"end to end at up to {line['belt_mm_s']} mm/s"
        )
        out.print(f"\nAt most {line['items_per_second']:g} items a second, {limit}.")
