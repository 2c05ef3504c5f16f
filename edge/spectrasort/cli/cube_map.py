"""The `map` command. A module of that name would hide the built-in from the rest of this package."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from spectrasort.cli.display import out, table
from spectrasort.cli.options import (
    AsJson,
    DarkCube,
    MaskBackground,
    MaskBand,
    MaskThreshold,
    MinArea,
    ModelFile,
    Panel,
    Split,
    VariantName,
    WhiteCube,
    print_json,
)
from spectrasort.cubes.collection import captures
from spectrasort.cubes.extract import Found, find_regions, mean_spectra
from spectrasort.cubes.extraction import Extraction
from spectrasort.cubes.pictures import DOUBTFUL, class_colours, draw_map
from spectrasort.cubes.pixels import decide_pixels
from spectrasort.cubes.scene import Scene
from spectrasort.errors import InputError
from spectrasort.files import as_cell, check_output, write_bytes
from spectrasort.model.file import Model, load_model
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array
from spectrasort.spectra.table import report
from spectrasort.spectra.writing import csv_bytes
from spectrasort.verdict import Decision, Verdict


def map(
    model_file: ModelFile,
    cube: Annotated[Path, Argument(metavar="CUBE", help="An ENVI cube.")],
    output: Annotated[Path, Option("--output", "-o", help="The PNG to draw. The table goes beside it.")],
    white: WhiteCube = None,
    dark: DarkCube = None,
    panel: Panel = None,
    pixels: Annotated[bool, Option("--pixels", help="Classify each pixel, not each object.")] = False,
    window: Annotated[int, Option(min=1, max=15, help="With --pixels: average a square of this odd size first.")] = 3,
    band: MaskBand = None,
    threshold: MaskThreshold = None,
    background: MaskBackground = None,
    min_area: MinArea = None,
    split: Split = None,
    variant: VariantName = None,
    as_json: AsJson = False,
) -> None:
    """Draw the class of each object or pixel of a cube. Settings default to those of the model's own extraction."""
    if output.suffix.lower() != ".png" or cube.is_dir() or window % 2 == 0:
        raise InputError("`map` takes one cube, an output that ends in .png, and an odd --window.")
    model, capture, listing = (
        load_model(model_file),
        captures(cube, white, dark)[0][0],
        output.with_suffix(".objects.csv"),
    )
    for path in (output, listing):
        check_output(path, model_file, *capture.files)
    given: dict[str, Any] = {"panel": panel, "band": band, "threshold": threshold}
    given |= {"background": background, "min_area": min_area, "split": split}
    extraction = Extraction.parse(model.manifest.extraction or "", model_file)
    extraction = replace(extraction, **{name: value for name, value in given.items() if value is not None})
    scene = Scene(capture.cube, capture.white, capture.dark, extraction.panel, extraction.smooth)
    _check_calibration(model, extraction, scene, bool(white))
    model.resampler(scene.wavelengths, scene.cube.unit, str(scene.cube))  # refuses another range before the long work

    found = find_regions(scene, extraction)
    spectra = mean_spectra(scene, found.regions, model.manifest.signal)
    report(scene.cube, [*found.notes, *spectra.notes])
    decisions = model.predict(spectra, variant)
    drawn = decide_pixels(model, scene, found, model.align(spectra), window, variant) if pixels else decisions
    entries = _entries(drawn, model.classes)
    codes = np.zeros_like(found.regions)
    codes[found.regions > 0] = 1 + (entries if pixels else entries[found.regions[found.regions > 0] - 1])

    names, unit = [*model.classes, "(doubtful)"], "pixels" if pixels else "regions" if extraction.grid else "objects"
    totals = dict(zip(names, np.bincount(entries, minlength=len(names)).tolist(), strict=True))
    colours = [*class_colours(len(model.classes)), DOUBTFUL]
    draw_map(
        found,
        codes,
        {f"{name}: {n} {unit}": colour for (name, n), colour in zip(totals.items(), colours, strict=True)},
        output,
    )
    rows = _rows(found, decisions, codes if pixels else None, names)
    write_bytes(
        listing, csv_bytes([as_cell(str(cell)) for cell in line] for line in (rows[0], *(row.values() for row in rows)))
    )
    verdicts = Counter(str(decision.verdict) for decision in drawn)
    if as_json:
        print_json({"counted": unit, "classes": totals, "verdicts": verdicts, "objects": rows})
    else:
        out.print(table(["class", unit, "share"], [(name, n, f"{n / len(drawn):.1%}") for name, n in totals.items()]))
        out.print(f"Wrote {output} and {listing}.")


def _check_calibration(model: Model, extraction: Extraction, scene: Scene, has_white: bool) -> None:
    signal, known = model.manifest.signal, model.manifest.extraction is not None
    if not has_white and scene.cube.is_raw and (extraction.white if known else signal not in (None, Signal.COUNTS)):
        raise InputError(f"{scene.cube} holds raw counts, but the model was trained on {signal}. Give --white.")
    if has_white and signal is Signal.COUNTS:
        raise InputError("The model was trained on counts, with no white reference. Leave out --white.")


def _entries(decisions: Sequence[Decision], classes: Sequence[str]) -> Array:
    """Each decision's place in the legend, where the doubtful come after the classes."""
    numbers = {name: number for number, name in enumerate(classes)}
    return np.array([numbers[d.label] if d.verdict is Verdict.OK else len(classes) for d in decisions])


def _rows(
    found: Found, decisions: Sequence[Decision], codes: Array | None, names: Sequence[str]
) -> list[dict[str, Any]]:
    columns: dict[str, list[Any]] = {name: cells.tolist() for name, cells in found.places().items()}
    columns["predicted"] = [decision.label for decision in decisions]
    columns["probability"] = [round(decision.probability, 6) for decision in decisions]
    columns["verdict"] = [str(decision.verdict) for decision in decisions]
    for code, name in enumerate(names if codes is not None else (), 1):
        counts = np.bincount(found.regions[codes == code], minlength=len(decisions) + 1)[1:]
        columns[f"share {name}"] = (counts / columns["pixels"]).round(4).tolist()
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
