from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from spectrasort import adaptation
from spectrasort.adaptation import Method
from spectrasort.adaptation.material import thinned
from spectrasort.cli.display import out, show_adaptation
from spectrasort.cli.options import AsJson, AxisUnit, GroupColumn, LabelColumn, ModelFile, print_json
from spectrasort.errors import MODEL_KEPT
from spectrasort.files import check_output
from spectrasort.model.file import load_model
from spectrasort.spectra.table import read_spectra, sources


def adapt(
    model_file: ModelFile,
    few: Annotated[Path, Argument(metavar="FEW", help="Labelled spectra of the new material: five a class will do.")],
    output: Annotated[Path, Option("--output", "-o", help="The model to write.")],
    unlabelled: Annotated[Path | None, Option(metavar="STREAM", help="More of it, in any class shares.")] = None,
    method: Annotated[Method, Option(help="`published` fine-tunes the dense layers alone.")] = Method.AUTO,
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    as_json: AsJson = False,
) -> None:
    """Teach a model a new variety or instrument. If nothing would gain, write nothing and exit 3."""
    check_output(output, model_file, *sources([few, *filter(None, [unlabelled])]))
    model = load_model(model_file)
    labelled = read_spectra(few, unit=unit, label=label, group=group, trim=False)
    stream = thinned(read_spectra(unlabelled, unit=unit, trim=False)) if unlabelled else None
    result = adaptation.adapt(model, labelled, stream, method=method)
    if result.adapted:
        result.model.save(output)
    if as_json:
        print_json(result.summary() | {"parent": model.id, "output": str(output) if result.adapted else None})
    else:
        show_adaptation(result.summary())
        if result.adapted:
            out.print(f"Wrote {output}")
    raise Exit(0 if result.adapted else MODEL_KEPT)
