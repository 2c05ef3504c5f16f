"""Adaptation on pairs of an old and a new material: python benchmarks/adapt.py TABLES [--model NAME] [--only WORD]

Errors are balanced, in percent, on rows that were neither labelled nor in the stream. `covered` is how often the
interval that `adapt` printed held that error, with `unknown` counted as wrong.
"""

import argparse
from pathlib import Path

import numpy as np

from adapt_tasks import draw, tasks
from spectrasort import InputError, adapt
from spectrasort.model.metrics import balanced_weights, class_numbers
from spectrasort_training.training import train


def errors(model, spectra):
    """Wrong, unknown, and either."""
    decisions, weights = model.predict(spectra), balanced_weights(class_numbers(spectra, model.classes))
    wrong = np.array([decision.label for decision in decisions]) != spectra.labels
    unknown = np.array([decision.verdict not in ("ok", "uncertain") for decision in decisions])
    return 100 * np.array([weights @ wrong, unknown.mean(), weights @ (wrong | unknown)])


def trial(model, few, stream, scored):
    result = adapt(model, few, stream)
    try:
        before = errors(model, scored)[0]
    except InputError:  # the new instrument stops short of the model's range
        before = np.nan
    if np.isnan(before) and not result.adapted:
        return before, np.nan, np.nan, np.nan, 0
    wrong, unknown, either = errors(result.model, scored)
    stated = result.after if result.adapted else result.before
    return before, wrong, unknown, 100 * (stated.low <= either / 100 <= stated.high), 100 * result.adapted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--only", default="")
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--stream", choices=["plain", "skewed", "none"], default="plain")
    options, models = parser.parse_args(), {}
    for name, source, target in tasks(options.tables):
        if options.only in name:
            if (key := source.values.tobytes()) not in models:
                models[key] = train(source, options.model)
            try:
                found = [trial(models[key], *draw(target, seed, options.stream)) for seed in range(options.draws)]
            except InputError as error:
                print(name, "refused:", error)
                continue
            names, means = (
                ("before", "after", "unknown", "covered", "adapted"),
                np.ma.masked_invalid(found).mean(axis=0),
            )
            print(name, ", ".join(f"{n} {m:.1f}" for n, m in zip(names, means.filled(np.nan), strict=True)), flush=True)


if __name__ == "__main__":
    main()
