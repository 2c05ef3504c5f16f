from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spectrasort.cli.options import (
    AsJson,
    AxisRange,
    AxisUnit,
    GroupColumn,
    LabelColumn,
    LabelsFile,
    TableOutput,
    parse_range,
    print_json,
)
from spectrasort.files import check_output
from spectrasort.spectra.merge import crop
from spectrasort.spectra.resample import bands_within, describe_range
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Spectra
from spectrasort.spectra.table import read_spectra, report, sources
from spectrasort.spectra.writing import check_table_name, write_table


def convert(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Files or folders of spectra.")],
    output: TableOutput,
    signal: Annotated[Signal | None, Option(help="What the values are, if the files do not say.")] = None,
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    labels: LabelsFile = None,
    within: AxisRange = None,
    trim: Annotated[bool, Option(help="Drop dead bands at the ends.")] = True,
    as_json: AsJson = False,
) -> None:
    """Write any readable files or folders as one table. Values stay as they are."""
    check_table_name(output)
    check_output(output, *sources(inputs), *filter(None, [labels]))
    spectra = read_spectra(inputs, unit=unit, label=label, group=group, labels=labels, trim=trim).stating(signal)
    spectra = crop(spectra, bands_within(spectra.wavelengths, parse_range(within), spectra.source))
    save_table(spectra, output, as_json)


def save_table(spectra: Spectra, output: Path, as_json: bool) -> None:
    if (gaps := spectra.gaps).any():
        report(spectra.source, [f"kept the missing values on {spectra.name_rows(gaps)}"])
    write_table(spectra, output)
    count, bands, span = len(spectra), len(spectra.wavelengths), describe_range(spectra.wavelengths, spectra.unit)
    if as_json:
        print_json({"spectra": count, "bands": bands, "range": span, "output": str(output)})
    else:
        print(f"Wrote {count} spectr{'um' if count == 1 else 'a'} of {bands} bands, {span}, to {output}.")
