from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from spectrasort.cli.display import err, out, table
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
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.table import read_spectra, sources
from spectrasort_training.cli.curves import parse_counts, show_curves
from spectrasort_training.cli.progress import progress_bar
from spectrasort_training.comparison import running
from spectrasort_training.comparison.grid import MAX_REPEATS, Grid, Split, load_grid, load_methods, with_epochs, within
from spectrasort_training.comparison.transfer import REPEATS, learning_curves
from spectrasort_training.comparison.trials import Plan
from spectrasort_training.recipe import load_recipe
from spectrasort_training.report.page import duration, write_report
from spectrasort_training.report.study import Study
from spectrasort_training.training import DEFAULT_CONFIDENCE, check_jobs


def compare(
    data: DataFile,
    output: Annotated[Path | None, Option("--output", "-o", help="The HTML report to write.")] = None,
    recipe: Annotated[
        list[str] | None,
        Option("--recipe", "--model", metavar="FILE|NAME", help="A method. Repeat it, or separate names by commas."),
    ] = None,
    grid: Annotated[
        str | None, Option(metavar="FILE|NAME", help="A set of methods: all, or cocoon, cae, dwt, seed, cos, cos-1d.")
    ] = None,
    target: Annotated[
        Path | None, Option(help="Labelled spectra of a new variety or instrument: draw learning curves for it.")
    ] = None,
    counts: Annotated[str | None, Option(metavar="5,10,20", help="With --target: labelled rows of each class.")] = None,
    split: Annotated[Split | None, Option(help="Default: the grid's own, or else five folds.")] = None,
    test_share: Annotated[float | None, Option(help="What a single split tests on. Default: 0.25.")] = None,
    repeats: Annotated[int | None, Option(min=1, max=MAX_REPEATS, help="Do it all again with other seeds.")] = None,
    epochs: Annotated[
        int | None, Option(min=1, max=100_000, help="Train every network this long, for a quick look.")
    ] = None,
    confidence: Annotated[float, Option(help="Below this probability an item is uncertain.")] = DEFAULT_CONFIDENCE,
    jobs: Jobs = 1,
    signal: Annotated[Signal | None, Option(help="What the values are. The absorbance step needs to know.")] = None,
    unit: AxisUnit = None,
    label: LabelColumn = None,
    group: GroupColumn = None,
    order: OrderColumn = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Score many methods on the same folds, and write a report on them."""
    check_jobs(jobs)
    names = [name for text in recipe or () for name in ([text] if Path(text).is_file() else text.split(",")) if name]
    if output:
        check_output(output, *sources([data, *filter(None, [target])]), *map(Path, [*names, grid] if grid else names))
    if target:
        if grid or split or test_share is not None or order or len(names) > 1:
            raise InputError("--target takes one --model at most, and no --grid, --split, --test-share or --order.")
        old, new = (read_spectra(path, unit=unit, label=label, group=group).stating(signal) for path in (data, target))
        source = load_recipe(names[0] if names else "cocoon-cnn")
        source, repeats = with_epochs(source, epochs) if epochs else source, repeats or REPEATS
        with progress_bar("Drawing learning curves") as progress:
            curves = learning_curves(
                old,
                new,
                source,
                parse_counts(counts),
                repeats=repeats,
                seed=seed,
                jobs=jobs,
                device=device,
                progress=progress,
            )
        show_curves(curves, f"From {data.resolve().name} to {target.resolve().name}", output, as_json=as_json)
        return
    if counts:
        raise InputError("--counts belongs to the learning curves. Name the new material's table with --target.")
    chosen, of_grid = load_grid(grid or "default") if grid or not names else (Grid(), {})
    named = load_methods(names)
    plan = Plan(split or chosen.split, chosen.test_share, repeats or chosen.repeats, seed)
    if test_share is not None:
        if plan.split == "folds":
            raise InputError("Folds test every row. For --test-share, add --split random, kennard-stone or spxy.")
        plan = replace(plan, test_share=test_share)

    spectra = read_spectra(data, unit=unit, label=label, group=group).stating(signal)
    methods = {name: within(method, spectra.wavelengths) for name, method in of_grid.items()}
    notes = {
        chosen.about: chosen.about,
        "The table has under half of the range that the grid crops to, so it was not cropped.": methods != of_grid,
        f"Every network was trained for {epochs} epochs in place of its recipe's.": epochs,
    }
    methods = {name: with_epochs(method, epochs) if epochs else method for name, method in (methods | named).items()}
    with progress_bar(f"Comparing {len(methods)} methods") as progress:
        study = running.compare(
            spectra, methods, plan, order=order, confidence=confidence, jobs=jobs, device=device, progress=progress
        )
    study = replace(study, validation=[*(note for note, applies in notes.items() if applies), *study.validation])
    if output:
        write_report(study, f"Methods compared on {data.resolve().name}", output)
    if as_json:
        print_json(vars(plan) | _for_programs(study))
    else:
        _show(study)
        out.print(f"\nWrote {output}" if output else "\nAdd -o REPORT.html for the full report.")
    for caution in [*(f"{name} could not be run. {why}" for name, why in study.failures.items()), *study.cautions]:
        err.print(caution)


def _show(study: Study) -> None:
    scores = study.best.scores
    out.print(f"Held-out scores: {scores.rows} decisions in {scores.groups} groups, with 95 % intervals")
    rows = [
        (
            result.name,
            result.scores.balanced_accuracy,
            f"{result.scores.accuracy.value:.1%}",
            f"{result.scores.kappa:.3f}",
            duration(result.predict_us / 1e6),
        )
        for result in study.results
    ]
    out.print(table(["method", "balanced accuracy", "accuracy", "kappa", "prediction"], rows))


def _for_programs(study: Study) -> dict[str, Any]:
    methods = [
        {"name": result.name, **result.scores.model_dump(), "gap": study.gap(result)._asdict()}
        | {"predict_us": result.predict_us, "fit_s": result.fit_s, "recipe": result.recipe}
        | {"selected": [bands.tolist() for bands in result.selected]}
        for result in study.results
    ]
    suspects = [
        suspect._asdict()
        | {"place": study.place(suspect.row), "label": study.classes[study.rows.truth[suspect.row]]}
        | {"likelier": study.classes[suspect.likelier]}
        for suspect in study.suspects
    ]
    found = {"methods": methods, "failures": study.failures, "suspects": suspects, "cautions": study.cautions}
    return {"best": study.best.name, **found}
