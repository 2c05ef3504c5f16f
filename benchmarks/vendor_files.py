"""Check instruments' files against a table of their sizes and their first, middle and last values.

python benchmarks/vendor_files.py FOLDER EXPECTED.csv
"""

import csv
import sys
from pathlib import Path

import numpy as np

from spectrasort import read_spectra

FIELDS = ["spectra", "n", "first_x", "mid_x", "last_x", "first_y", "mid_y", "last_y"]


def main(folder: Path, expected: Path) -> int:
    with expected.open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    wrong = 0
    for row in rows:
        spectra = read_spectra(folder / row["file"], trim=False, quiet=True)
        picks = [0, len(spectra.wavelengths) // 2, -1]
        found = [*spectra.values.shape, *spectra.wavelengths[picks], *spectra.values[0, picks]]
        right = np.allclose(found, [float(row[field]) for field in FIELDS], rtol=1e-6, atol=0)
        wrong += not right
        notes = read_spectra(folder / row["file"], quiet=True).notes
        gaps = f"{missing} missing values" if (missing := np.isnan(spectra.values).sum()) else ""
        said = [f"{spectra.signal or 'signal not stated'}{' in percent' * bool(spectra.percent)}", gaps, *notes]
        print(f"{'right' if right else 'WRONG'}  {row['file']:26} {'; '.join(filter(None, said))}")
    print(f"{len(rows) - wrong} of {len(rows)} right")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:3])))
