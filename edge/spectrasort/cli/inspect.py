from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument

from spectrasort.cli.display import counts, facts, out, show_scores, show_variants
from spectrasort.cli.options import AsJson, AxisUnit, GroupColumn, LabelColumn, print_json
from spectrasort.errors import some
from spectrasort.model.file import Model, load_model
from spectrasort.spectra.resample import describe_range
from spectrasort.spectra.spectra import Spectra
from spectrasort.spectra.table import read_spectra


def inspect(
    file: Annotated[Path, Argument(metavar="FILE", help="A table or a model.")],
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    as_json: AsJson = False,
) -> None:
    """Say what a table or a model holds."""
    if file.suffix.lower() == ".model":
        _show_model(load_model(file), as_json)
    else:
        _show_table(read_spectra(file, unit=unit, label=label, group=group), as_json)


def _show_model(model: Model, as_json: bool) -> None:
    manifest = model.manifest
    if as_json:
        print_json({"id": model.id} | manifest.model_dump(mode="json", exclude={"layers"}))
        return
    steps = [step["step"] for step in manifest.recipe["steps"]]
    summary = {
        "model": f"{model.id}, format {manifest.format_version}",
        "classes": ", ".join(f"{name} (prior {p:.0%})" for name, p in zip(model.classes, manifest.prior, strict=True)),
        "grid": f"{len(manifest.grid)} bands, {describe_range(model.wavelengths, manifest.unit)}",
        "signal": f"{manifest.signal or 'not stated'}{' in percent' * manifest.percent}",
        "recipe": " → ".join([*steps, manifest.recipe["model"]["name"]]),
        "ok from": f"probability {manifest.thresholds.confidence:g}",
    }
    out.print(facts(summary), "", sep="\n")
    show_scores("Held-out estimate", manifest.validation, manifest)
    out.print()
    show_variants(manifest)


def _show_table(spectra: Spectra, as_json: bool) -> None:
    gaps = np.count_nonzero(~np.isfinite(spectra.values), axis=1) > 0
    finite = spectra.values[np.isfinite(spectra.values)]
    content: dict[str, Any] = {
        "spectra": len(spectra),
        "bands": len(spectra.wavelengths),
        "range": describe_range(spectra.wavelengths, spectra.unit),
        "signal": spectra.signal,
        "values": f"{finite.min():g} to {finite.max():g}" if finite.size else None,
        "labels": None if spectra.labels is None else dict(sorted(Counter(spectra.labels.tolist()).items())),
        "groups": None if spectra.groups is None else len(set(spectra.groups)),
        "metadata": list(spectra.metadata),
        "missing_values": spectra.name_rows(gaps) if gaps.any() else None,
    }
    if as_json:
        print_json(content)
        return
    content |= {"labels": counts(content["labels"] or {}), "metadata": some(content["metadata"])}
    out.print(facts({name.replace("_", " "): value or "none" for name, value in content.items()}))
