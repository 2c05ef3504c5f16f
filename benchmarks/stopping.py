"""Items a second and accuracy when each item gets only the scans that it needs, beside a fixed 1 to 4.

Detector noise is simulated. For each table it is set, on the training rows, so that one scan loses about 3 points
against four. The feeder takes half a scan's time.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spectrasort import read_spectra
from spectrasort.model.folds import deal_folds, group_numbers
from spectrasort.model.stopping import EarlyStop
from spectrasort_training import load_recipe, train
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.rows import Job
from spectrasort_training.validation import with_noise

SCANS, FEEDER, LOSS, GIVE_UP, REPEATS = 4, 0.5, 0.03, 0.005, 12


def running_means(values, noise, random):
    """For each repeat of each row, the mean of its first scans."""
    scans = random.normal(0, noise, (SCANS, REPEATS * len(values), values.shape[1]))
    return np.tile(values, (REPEATS, 1)) + scans.cumsum(axis=0) / np.arange(1, SCANS + 1)[:, None, None]


def noise_for(spectra, recipe):
    _, rows = labelled_rows(spectra)
    folds = deal_folds(rows.truth, rows.groups, 3, 0)

    def loss(test, noise):
        graph = recipe.fit(with_noise(rows[~test], np.array(noise / np.sqrt(SCANS)), 0, copies=True), None, Job()).graph
        means, truth = (
            running_means(rows.values[test], noise, np.random.default_rng(0)),
            np.tile(rows.truth[test], REPEATS),
        )
        return np.mean(graph.logits(means[-1]).argmax(1) == truth) - np.mean(graph.logits(means[0]).argmax(1) == truth)

    # Upwards, since with much noise one scan and four are both near chance, and the loss is small again.
    tried = []
    for noise in np.geomspace(1e-3, 4, 13) * rows.values.std(axis=0).mean():
        tried.append((np.mean([loss(folds == fold, noise) for fold in range(3)]), np.log(noise)))
        if tried[-1][0] >= LOSS:
            return np.exp(np.interp(LOSS, *zip(*tried[-2:], strict=True)))
    return np.exp(max(tried)[1])


def fold(spectra, test, recipe):
    """For each repeat of each test row: its class, what 1 to 4 scans say, their decision, and stopping's."""
    noise = noise_for(spectra[~test], recipe)
    model = train(spectra[~test], recipe, noise=noise / np.sqrt(SCANS))
    engine, repeated = model.engine(), spectra[np.tile(np.flatnonzero(test), REPEATS)]
    stop = EarlyStop(model, engine, np.array(noise), SCANS, GIVE_UP)
    means = running_means(model.align(spectra[test]), noise, np.random.default_rng(1))
    outputs = [engine.outputs(each) for each in means]
    for item, full in enumerate(model.predict(replace(repeated, values=means[-1], wavelengths=model.wavelengths))):
        early = (stop.decide(n + 1, means[n, item], outputs[n][0][item], outputs[n][1][item]) for n in range(SCANS - 1))
        scans, end = next(((n, decision) for n, decision in enumerate(early, 1) if decision), (SCANS, full))
        yield repeated.labels[item], [model.classes[each[item].argmax()] for each, _ in outputs], full, scans, end


def study(path, recipe):
    groups = group_numbers(spectra := read_spectra(path))
    items = [item for number in range(3) for item in fold(spectra, groups % 3 == number, recipe)]
    truth, said, full, scans, ends = zip(*items, strict=True)
    fixed, scans = (np.array(said) == np.array(truth)[:, None]).mean(axis=0), np.mean(scans)
    right, ok = np.array([end.label for end in ends]) == truth, np.array([end.verdict == "ok" for end in ends])
    claimed = np.array([end.probability for end in ends])[ok].mean()
    unknown = [np.mean([each.verdict == "unknown" for each in way]) for way in (full, ends)]
    print(
        f"{path.name}: one scan loses {100 * (fixed[-1] - fixed[0]):.1f} points; stopping takes {scans:.2f} scans, "
        f"{speed(scans):.2f}× the rate, and loses {100 * (fixed[-1] - right.mean()):.2f}; "
        f"ok items are {right[ok].mean():.1%} right at a mean probability of {claimed:.1%}; "
        f"unknown {unknown[1]:.1%}, and {unknown[0]:.1%} with every scan",
        flush=True,
    )
    return fixed, scans, right.mean()


def speed(scans):
    return (SCANS + FEEDER) / (scans + FEEDER)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tables", type=Path, nargs="+")
parser.add_argument("--model", default="lda")
parser.add_argument("--plot", type=Path)
options = parser.parse_args()
results = {path.name.split(".")[0]: study(path, load_recipe(options.model)) for path in options.tables}
print(f"Geometric mean: {np.exp(np.mean([np.log(speed(scans)) for _, scans, _ in results.values()])):.2f}×")
if options.plot:
    axes = (figure := Figure((6, 3.6), layout="constrained")).subplots()
    for name, (fixed, scans, accuracy) in results.items():
        (drawn,) = axes.plot(speed(np.arange(1, SCANS + 1)), 100 * (np.array(fixed) - fixed[-1]), "o-", label=name)
        axes.plot(speed(scans), 100 * (accuracy - fixed[-1]), "*", markersize=15, color=drawn.get_color())
    axes.set(
        xlabel="items a second, against four scans",
        ylabel="accuracy, points",
        title="Fixed 4 to 1 scans (●) and stopping early (★)",
    )
    axes.legend()
    figure.savefig(options.plot, dpi=100)
