from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from spectrasort.cli.display import counts, facts, out, show_scores, show_variants
from spectrasort.cli.options import AsJson, AxisUnit, GroupColumn, LabelColumn, LabelsFile, print_json
from spectrasort.cubes.envi import Cube, header_of, open_cube
from spectrasort.errors import InputError, some
from spectrasort.extras import require_extra
from spectrasort.files import check_output
from spectrasort.model.file import Model, load_model
from spectrasort.spectra.resample import describe_range
from spectrasort.spectra.spectra import Spectra
from spectrasort.spectra.table import read_spectra


def inspect(
    file: Annotated[Path, Argument(metavar="FILE", help="A file or folder of spectra, a cube, or a model.")],
    plot: Annotated[Path | None, Option(help="Draw the spectra in this .png, .svg or .pdf file.")] = None,
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    labels: LabelsFile = None,
    as_json: AsJson = False,
) -> None:
    """Say what a file or folder of spectra, a cube or a model holds."""
    is_model, is_cube = file.suffix.lower() == ".model", not file.is_dir() and header_of(file) is not None
    if plot and (is_model or is_cube or plot.suffix.lower() not in (".png", ".svg", ".pdf")):
        raise InputError("--plot draws spectra, not a model or a cube, in a file that ends in .png, .svg or .pdf.")
    if plot:
        require_extra("imaging", "--plot")
        check_output(plot, file)
    if is_model:
        _show_model(load_model(file), as_json)
    elif is_cube:
        _show(_about_cube(open_cube(file)), as_json)
    else:
        spectra = read_spectra(file, unit=unit, label=label, group=group, labels=labels, quiet=True)
        _show(_about_table(spectra), as_json)
        if plot:
            from spectrasort.spectra.plot import plot_spectra

            plot_spectra(spectra, plot)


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


def _about_table(spectra: Spectra) -> dict[str, Any]:
    known, gaps = np.isfinite(spectra.values), spectra.gaps
    low, high = spectra.values.min(where=known, initial=np.inf), spectra.values.max(where=known, initial=-np.inf)
    return {
        "spectra": len(spectra),
        "bands": len(spectra.wavelengths),
        "range": describe_range(spectra.wavelengths, spectra.unit),
        "signal": spectra.signal,
        "values": f"{low:g} to {high:g}{' %' * bool(spectra.percent)}" if low <= high else None,
        "labels": None if spectra.labels is None else dict(sorted(Counter(spectra.labels.tolist()).items())),
        "groups": None if spectra.groups is None else len(set(spectra.groups)),
        "metadata": list(spectra.metadata),
        "missing_values": f"{(~known).sum()}, on {spectra.name_rows(gaps)}" if gaps.any() else None,
        "notes": list(spectra.notes),
    }


def _about_cube(cube: Cube) -> dict[str, Any]:
    return {
        **dict(zip(("lines", "samples", "bands"), cube.shape, strict=True)),
        "range": None if cube.wavelengths is None else describe_range(cube.wavelengths, cube.unit),
        "interleave": cube.interleave,
        "type": cube.dtype.name,
        "data_file": str(cube.data),
        "first_value": str(cube.view()[0, 0, 0]),
    }


def _show(content: dict[str, Any], as_json: bool) -> None:
    def words(name: str, value: Any) -> object:
        if isinstance(value, list):
            return "\n".join(value) if name == "notes" else some(value)
        return counts({label or "(no label)": n for label, n in value.items()}) if isinstance(value, dict) else value

    if as_json:
        print_json(content)
    else:
        out.print(facts({name.replace("_", " "): words(name, value) or "none" for name, value in content.items()}))
