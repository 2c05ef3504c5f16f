import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spectrasort.cli.convert import save_table
from spectrasort.cli.options import (
    AsJson,
    AxisRange,
    DarkCube,
    LabelsFile,
    MaskBackground,
    MaskBand,
    MaskThreshold,
    MinArea,
    Panel,
    Split,
    TableOutput,
    WhiteCube,
    parse_range,
)
from spectrasort.cubes.collection import Capture, captures, describe
from spectrasort.cubes.extract import Found, find_regions, mean_spectra
from spectrasort.cubes.extraction import Extraction
from spectrasort.cubes.pictures import draw_objects
from spectrasort.cubes.scene import Scene
from spectrasort.errors import InputError
from spectrasort.files import check_output
from spectrasort.spectra.merge import crop, merge, trim
from spectrasort.spectra.resample import bands_within
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.table import report
from spectrasort.spectra.writing import check_table_name


def extract(
    cube: Annotated[Path, Argument(metavar="CUBE", help="An ENVI cube, or a folder of them.")],
    output: TableOutput,
    white: WhiteCube = None,
    dark: DarkCube = None,
    panel: Panel = None,
    signal: Annotated[
        Signal | None, Option(help="What the table is to hold. Default: reflectance, with a white.")
    ] = None,
    smooth: Annotated[int, Option(help="Savitzky–Golay window along all three axes, such as 5.")] = 0,
    band: MaskBand = None,
    threshold: MaskThreshold = None,
    background: MaskBackground = None,
    min_area: MinArea = None,
    split: Split = None,
    grid: Annotated[int, Option(min=0, help="One spectrum for each square of this many pixels a side.")] = 0,
    within: AxisRange = None,
    label: Annotated[str | None, Option(help="The class of every object.")] = None,
    labels: LabelsFile = None,
    as_json: AsJson = False,
) -> None:
    """Write the mean spectrum of each object in a cube, and a picture with the objects numbered."""
    check_table_name(output)
    found, notes = captures(cube, white, dark, labels)
    check_output(output, *(file for capture in found for file in capture.files), *filter(None, [labels]))
    report(cube, notes)
    # A leaf's lobes would be split too, and its squares would then fall into different groups.
    split = not grid if split is None else split
    extraction = Extraction(
        False, 1 if panel is None else panel, smooth, band, background, threshold, min_area, split, grid
    )
    limits, parts = parse_range(within), []
    for capture in found:
        scene = Scene(capture.cube, capture.white, capture.dark, extraction.panel, smooth)
        own_signal, bands = _signal(capture, scene, signal, panel), bands_within(scene.wavelengths, limits, scene.cube)
        regions = find_regions(scene, replace(extraction, white=bool(capture.white)), bands)
        extraction = replace(extraction, band=regions.extraction.band)  # the first cube chooses for all
        draw_objects(regions, picture := _picture(output, capture, cube.is_dir()))
        print(f"{capture.entry.name}: {_summary(regions, scene)}; see {picture}", file=sys.stderr if as_json else None)
        spectra = describe(mean_spectra(scene, regions.regions, own_signal), capture, regions, label)
        report(scene.cube, [*regions.notes, *spectra.notes])
        parts.append(crop(replace(spectra, notes=()), bands_within(spectra.wavelengths, limits, scene.cube)))
    table = trim(merge(parts, str(cube)))
    report(cube, table.notes)
    save_table(table, output, as_json)


def _summary(found: Found, scene: Scene) -> str:
    count = int(found.objects.max())
    mask = f" at {found.extraction.band:g} {scene.cube.unit}, threshold {found.threshold or 0:.3g}"
    return f"{count} object{'s' * (count != 1)}{mask * (found.threshold is not None)}"


def _signal(capture: Capture, scene: Scene, asked: Signal | None, panel: float | None) -> Signal | None:
    if panel is not None and not capture.white:
        raise InputError("--panel is the reflectance of the white reference. Give that with --white.")
    if asked is Signal.COUNTS and scene.is_ratio:
        raise InputError(f"{scene.cube} is divided by a white, so it does not give counts. Leave out --signal counts.")
    if asked is None and not scene.is_ratio and scene.cube.is_raw:
        report(scene.cube, ["has no white reference, so its values stay as they are stored"])
    return asked or (Signal.REFLECTANCE if scene.is_ratio else None)


def _picture(output: Path, capture: Capture, many: bool) -> Path:
    stem = output.name.removesuffix(".gz").rpartition(".")[0]
    if not many:
        return output.with_name(f"{stem}.objects.png")
    picture = output.with_name(f"{stem}.objects") / Path(capture.entry.name).with_suffix(".png")
    picture.parent.mkdir(parents=True, exist_ok=True)
    return picture
