"""Whether the decoder and the wavelet step help: each network with and without, on the same grouped folds."""

import argparse
import time
from pathlib import Path

import numpy as np

from spectrasort import read_spectra
from spectrasort.model.folds import deal_folds
from spectrasort.model.metrics import balanced_weights
from spectrasort_training import load_recipe
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.rows import Job


def recipes():
    cae, dwt = load_recipe("cae-cnn"), load_recipe("dwt-cnn")
    return {
        "cae-cnn": cae,
        "cae-cnn, no decoder": cae.model_copy(update={"model": cae.model.model_copy(update={"decoder": False})}),
        "dwt-cnn": dwt,
        "dwt-cnn, no wavelet": dwt.model_copy(update={"steps": [step for step in dwt.steps if step.step != "dwt"]}),
        **{name: load_recipe(name) for name in ("mlp", "rnn", "lstm")},
    }


def balanced_error(recipe, rows, folds):
    wrong = np.empty(len(rows))
    for fold in np.unique(folds):
        own = folds == fold
        graph = recipe.fit(rows[~own], None, Job(int(fold))).graph
        wrong[own] = graph.logits(rows.values[own]).argmax(axis=1) != rows.truth[own]
    return 100 * balanced_weights(rows.truth) @ wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tables = [labelled_rows(read_spectra(path))[1] for path in options.tables]
    folds = [deal_folds(rows.truth, rows.groups, options.folds, options.seed) for rows in tables]
    print("recipe", *(path.name for path in options.tables), "geometric mean", "CPU seconds a fit", sep=" | ")
    for name, recipe in recipes().items():
        started = time.process_time()
        errors = np.array([balanced_error(recipe, *pair) for pair in zip(tables, folds, strict=True)])
        seconds = (time.process_time() - started) / options.folds / len(tables)
        figures = *errors, np.exp(np.log(errors.clip(0.5)).mean()), seconds
        print(name, *(f"{figure:.1f}" for figure in figures), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
