"""The child process that adapts a model to what the journal holds. It prints the outcome as JSON."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from spectrasort.adaptation import adapt
from spectrasort.errors import SpectrasortError
from spectrasort.journal import labels
from spectrasort.journal.database import reading
from spectrasort.journal.items import WELL_LIT, Selection, with_spectra
from spectrasort.model.file import load_model
from spectrasort.spectra.spectra import Spectra

_MOST_UNLABELLED = 2000


def main(state: str, parent: str, first_unlabelled: str, output: str) -> None:
    model = load_model(parent)
    with reading(Path(state)) as journal:

        def gathered(items: list[int]) -> Spectra | None:
            chosen = Selection(condition=f"id IN ({', '.join(map(str, items))})")
            if not (parts := [part for _, part in with_spectra(journal, chosen)]):
                return None
            columns = {
                name: np.concatenate([getattr(part, name) for part in parts])
                for name in ("values", "labels", "groups", "lines")
            }
            return replace(parts[0], **columns)  # type: ignore[arg-type]

        labelled = gathered(list(labels.recent(journal, model.id)))
        stream = journal.execute(
            "SELECT id FROM items JOIN setups ON setups.run = items.run AND number = setup "
            f"WHERE id >= ? AND model = ? AND {WELL_LIT} "
            "AND id NOT IN (SELECT item FROM labels) ORDER BY id DESC LIMIT ?",
            (int(first_unlabelled), model.id, _MOST_UNLABELLED),
        )
        unlabelled = gathered([item for (item,) in stream])
    assert labelled is not None
    outcome = adapt(model, labelled, None if unlabelled is None else replace(unlabelled, labels=None))
    if outcome.adapted:
        outcome.model.save(output)
    print(json.dumps(outcome.summary()))


if __name__ == "__main__":
    os.nice(19)
    Path("/proc/self/oom_score_adj").write_text("500")  # if memory runs out, this goes and the line stays
    try:
        main(*sys.argv[1:])
    except SpectrasortError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
