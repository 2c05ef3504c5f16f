"""Arguments that several commands share."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spectrasort.spectra.signal import Unit

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
DataFile = Annotated[Path, Argument(metavar="DATA", help="A table with one spectrum a row.")]
ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="The line's TOML file.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
AxisUnit = Annotated[Unit | None, Option(help="Unit of the table's axis, if it is not nm and the header does not say.")]
VariantName = Annotated[str | None, Option(help="A stored variant such as tflite-float. Default: the fastest.")]
LabelColumn = Annotated[str | None, Option(help="The column that holds the class, if not `label`.")]
GroupColumn = Annotated[str | None, Option(help="The column that names the item or lot, if not `group`.")]
OrderColumn = Annotated[str | None, Option(help="A numeric column, such as days, that puts the rows in a series.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="The same seed gives the same result.")]


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, ensure_ascii=False))
