"""What the novelty check lets through: python benchmarks/novelty.py TABLES

The check is the same in every family and reads no label, so it is fitted here as `train` fits it, without a classifier.
What passes it may still be `uncertain`. Each of five grouped folds is tested on a check made from the other four.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from adapt_tasks import read
from spectrasort.model.folds import deal_folds, group_numbers
from spectrasort.model.novelty import Ordinary, standardise
from spectrasort.model.thresholds import novelty_limit
from spectrasort.spectra.signal import Signal

SIGNALS = {
    "egg_storage": Signal.REFLECTANCE,
    "chickpea_cultivar": Signal.REFLECTANCE,
    "grape_variety": Signal.COUNTS,
    "wheat_kernel_protein": Signal.ABSORBANCE,
    "strawberry_puree": Signal.ABSORBANCE,
    "meat_species": Signal.ABSORBANCE,
    "seed_quality": Signal.ABSORBANCE,
    "forage_type": None,
}


def fitted(values, truth, groups, signal):
    folds = deal_folds(truth, groups, 5, 0)
    held_out = [Ordinary.fit(values[folds != n], signal).measures(values[folds == n])[:, 0] for n in np.unique(folds)]
    return Ordinary.fit(values, signal).limited(novelty_limit(np.concatenate(held_out)))


def passes(check, rows):
    return list(check.measures(rows).max(axis=1) <= 1)


def intruders(items, others, signal, random):
    """Simulated from held-out items, and from the other tables stretched onto this one's bands."""
    bands, absorbance = items.shape[1], signal is Signal.ABSORBANCE
    stretched = [np.interp(np.linspace(0, 1, bands), np.linspace(0, 1, len(row)), row) for row in others]
    white, noise = max(1, 1.2 * items.max()), random.normal(0, 1e-3, items.shape)
    partners = random.permutation(items)
    return {
        "other material": np.array(stretched),
        "the same, as bright": standardise(np.array(stretched))[0] * items.std(axis=1).mean() + items.mean(),
        "empty beam": noise if absorbance else white * (1 + noise),
        "blocked beam": -np.log10(np.abs(noise / 100)) if absorbance else white * noise,
        "two in line": items + partners if absorbance else items * partners / white,
        "two abreast": -np.log10((10**-items + 10**-partners) / 2) if absorbance else (items + partners) / 2,
        "half the light": items + np.log10(2) if absorbance else items / 2,
        "a tenth of it": items + 1 if absorbance else items / 10,
    }


def main(tables):
    spectra, random = {name: read(tables, name) for name in SIGNALS}, np.random.default_rng(0)
    for name, signal in SIGNALS.items():
        values, groups, found = spectra[name].values, group_numbers(spectra[name]), defaultdict(list)
        truth = np.unique(spectra[name].labels, return_inverse=True)[1]
        others = [row for other in SIGNALS if other != name for row in random.choice(spectra[other].values, 20)]
        folds = deal_folds(truth, groups, 5, 1)
        for fold in range(5):
            own = folds == fold
            check = fitted(values[~own], truth[~own], groups[~own], signal)
            for kind, rows in ({"ordinary": values[own]} | intruders(values[own], others, signal, random)).items():
                found[kind] += passes(check, rows)
        for number in np.unique(truth)[:3]:
            own = truth == number
            found["unseen class"] += passes(fitted(values[~own], truth[~own], groups[~own], signal), values[own])
        print(name, ", ".join(f"{kind} {np.mean(passed):.1%}" for kind, passed in found.items()), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
