"""How often a simulated tray of 60 seeds, 12 of them in touching pairs, gives exactly its seeds.

python benchmarks/trays.py [TRAYS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from spectrasort.cubes.envi import open_cube
from spectrasort.cubes.extract import find_regions
from spectrasort.cubes.extraction import Extraction
from spectrasort.cubes.scene import Scene
from spectrasort.cubes.simulated import save_tray


def main(trays: int = 100) -> None:
    right = {0: 0, 5: 0}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(100, 100 + trays):
            tray = save_tray(Path(folder, "tray"), seed=seed, shape=(150, 260, 16))
            for smooth in right:
                scene = Scene(*map(open_cube, (tray.cube, tray.white, tray.dark)), smooth=smooth)
                objects = find_regions(scene, Extraction()).objects
                right[smooth] += objects.max() == 60 and np.mean(objects[objects > 0] == tray.seeds[objects > 0]) > 0.95
    for smooth, count in right.items():
        print(f"--smooth {smooth}: {count} of {trays} trays")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
