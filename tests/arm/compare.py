"""Holds the decisions of two machines against each other."""

import json
import sys
from pathlib import Path

x86, arm = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
assert (x86["machine"], arm["machine"]) == ("x86_64", "aarch64")
for variant, expected in x86["decisions"].items():
    pairs = list(zip(expected, arm["decisions"][variant], strict=True))
    same, difference = sum(a[::2] == b[::2] for a, b in pairs), max(abs(a[1] - b[1]) for a, b in pairs)
    print(f"{variant}: {same} of {len(pairs)} decisions are the same; probabilities differ by up to {difference:.1e}")
    assert same == len(pairs)
    assert difference < (1e-3 if variant.endswith("float") else 0.05)
