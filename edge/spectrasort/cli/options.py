"""Arguments that several commands share."""

import json
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spectrasort.cubes.extraction import Background
from spectrasort.errors import InputError
from spectrasort.spectra.signal import Unit

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
DataFile = Annotated[Path, Argument(metavar="DATA", help="A table, an instrument's file, or a folder of them.")]
ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="The line's TOML file.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
AxisUnit = Annotated[Unit | None, Option(help="Unit of the table's axis, if it is not nm and the header does not say.")]
VariantName = Annotated[str | None, Option(help="A stored variant such as tflite-float. Default: the fastest.")]
LabelColumn = Annotated[str | None, Option(help="The column that holds the class, if not `label`.")]
GroupColumn = Annotated[str | None, Option(help="The column that names the item or lot, if not `group`.")]
OrderColumn = Annotated[str | None, Option(help="A numeric column, such as days, that puts the rows in a series.")]
LabelsFile = Annotated[Path | None, Option(help="A side table with the columns `file`, `label` and maybe `group`.")]
AxisRange = Annotated[str | None, Option("--range", metavar="LOW-HIGH", help="Keep only these wavelengths.")]
TableOutput = Annotated[Path, Option("--output", "-o", help="The table to write: .csv, .tsv or .csv.gz.")]
WhiteCube = Annotated[Path | None, Option(help="The white reference. Leave it out for a calibrated cube.")]
DarkCube = Annotated[Path | None, Option(help="The dark reference.")]
Panel = Annotated[float | None, Option(help="The white reference's own reflectance: 0.5 for a 50 % grey panel.")]
MaskBand = Annotated[float | None, Option(help="The wavelength to mask on. Default: the clearest.")]
MaskThreshold = Annotated[float | None, Option(help="The value between background and object. Default: Otsu's.")]
MaskBackground = Annotated[Background | None, Option(help="Default: whatever the picture's border is.")]
MinArea = Annotated[int | None, Option(min=1, help="Fewer pixels are dust. Default: a tenth of the usual object.")]
Split = Annotated[bool | None, Option(help="Separate objects that touch. Default: yes, unless on a grid.")]
WithConsole = Annotated[bool, Option("--console", help="Serve the operator's page, and sort until Ctrl-C.")]
Port = Annotated[int | None, Option(min=0, max=65535, help="The console's port, if not 8750. 0 takes a free one.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where networks are trained.")]
Jobs = Annotated[int, Option(min=-1, help="Fits to run at once; -1 for one on each core. It changes no result.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="The same seed gives the same result.")]


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, ensure_ascii=False))


def parse_range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d+\.?\d*)\s*[-–:,]\s*(\d+\.?\d*)\s*", text)):
        raise InputError(f"--range {text}: give two wavelengths, such as 1002-1600.")
    low, high = sorted(map(float, match.groups()))
    return low, high
