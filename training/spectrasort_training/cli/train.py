from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from spectrasort.cli.display import err, out, show_scores
from spectrasort.cli.options import (
    AsJson,
    AxisUnit,
    DataFile,
    Device,
    GroupColumn,
    Jobs,
    LabelColumn,
    OrderColumn,
    Seed,
    print_json,
)
from spectrasort.errors import InputError
from spectrasort.files import check_output
from spectrasort.model.manifest import Manifest
from spectrasort.model.thresholds import rows_needed
from spectrasort.spectra.resample import Resampler
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.spectra.table import read_spectra, sources
from spectrasort_training import training
from spectrasort_training.cli.progress import progress_bar
from spectrasort_training.exporting import graph_of
from spectrasort_training.families.auto import member_names
from spectrasort_training.recipe import load_recipe

Shares = list[str] | None


def train(
    data: DataFile,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    model: Annotated[str | None, Option(metavar="NAME", help="A model with its default recipe.")] = None,
    recipe: Annotated[str | None, Option(metavar="FILE|NAME", help="A recipe of your own, or a shipped one.")] = None,
    latency_us: Annotated[
        float | None, Option(help="The most that a decision of `auto` may take on a PC, in microseconds.")
    ] = None,
    signal: Annotated[Signal | None, Option(help="What the values are. The line needs to know.")] = None,
    percent: Annotated[bool | None, Option(help="Whether they are in percent. Default: by their size.")] = None,
    prior: Annotated[Shares, Option(metavar="CLASS=SHARE", help="A class's share on the line. Default: equal.")] = None,
    protect: Annotated[Shares, Option(metavar="CLASS=SHARE", help="Give this share of a class no other class.")] = None,
    confidence: Annotated[
        float, Option(help="Below this probability an item is uncertain.")
    ] = training.DEFAULT_CONFIDENCE,
    noise: Annotated[
        str | None, Option(metavar="NUMBER|FILE", help="The line's noise, as `doctor` measures it.")
    ] = None,
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    order: OrderColumn = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = -1,
    as_json: AsJson = False,
) -> None:
    """Make a model that is ready to run, and estimate how it will do on items that it has not seen."""
    if model and recipe:
        raise InputError("A recipe names its model, so give --model or --recipe and not both.")
    check_output(output, *sources([data]), *map(Path, filter(None, [recipe, noise])))
    chosen = load_recipe(recipe or model or training.DEFAULT_RECIPE)
    spectra = read_spectra(data, unit=unit, label=label, group=group)
    with progress_bar("Training") as progress:
        trained = training.train(
            spectra,
            chosen,
            latency_us=latency_us,
            signal=signal,
            percent=percent,
            prior=_shares("prior", prior),
            protect=_shares("protect", protect),
            confidence=confidence,
            noise=None if noise is None else _noise(noise, spectra),
            order=order,
            seed=seed,
            device=device,
            jobs=jobs,
            progress=progress,
        )
    trained.save(output)
    manifest = trained.manifest
    if as_json:
        print_json({"id": trained.id, "useful": manifest.validation.beats_chance} | manifest.validation.model_dump())
    else:
        show_scores("Held-out estimate", manifest.validation, manifest)
        if members := member_names(graph_of(trained)):
            out.print("\nMembers, best first:", *members, sep="\n  ")
        out.print(f"\nWrote {output}")
    for caution in _cautions(manifest, spectra):
        err.print(caution)


def _shares(option: str, given: Shares) -> dict[str, float]:
    """Repeated, or separated by commas."""
    shares, name = {}, ""
    for piece in (piece for text in given or () for piece in text.split(",")):
        name, equals, share = (name + piece).rpartition("=")
        if not equals:  # the comma belonged to a class name
            name = f"{share},"
            continue
        try:
            shares[name], name = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1), ""
        except ValueError:
            raise InputError(f'--{option} {name}={share}: "{share}" is not a number such as 0.99.') from None
    if name:
        raise InputError(f'--{option} takes CLASS=SHARE, such as fertile=0.99, and "{name[:-1]}" is not that.')
    return shares


def _noise(given: str, spectra: Spectra) -> Array:
    try:
        deviation = np.array(float(given))
    except ValueError:
        table = read_spectra(given, trim=False)
        if len(table) != 1:
            raise InputError(f"{given} has {len(table)} rows. A noise table has one, of standard deviations.") from None
        deviation = Resampler.between(table.wavelengths, table.unit, spectra.wavelengths, spectra.unit, given)(
            table.values[0]
        )
    if not (np.isfinite(deviation) & (deviation >= 0)).all():
        raise InputError(f"--noise {given}: a standard deviation is a number of 0 or more.")
    return deviation


def _cautions(manifest: Manifest, spectra: Spectra) -> list[str]:
    cautions = []
    if not manifest.validation.beats_chance:
        cautions.append(
            "This model is no use: it cannot be told from guessing. Check the labels, or measure more items."
        )
    for name, protection in manifest.thresholds.protect.items():
        if (rows := manifest.validation.classes[name].rows) < (needed := rows_needed(protection.share)):
            cautions.append(
                f"{rows} rows of {name} cannot show that {protection.share:.1%} is kept. That takes {needed}."
            )
    if spectra.groups is None:
        cautions.append(
            "There is no `group` column, so each row counts as its own item. Repeats of one item would flatter this."
        )
    if manifest.signal is None:
        cautions.append("The signal is not stated, so the model works on files only. Add --signal to use it on a line.")
    return cautions
