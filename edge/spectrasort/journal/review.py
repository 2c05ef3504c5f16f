"""Looking back over recorded items: how right the line was, and what another model would have done."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spectrasort.errors import InputError
from spectrasort.journal.items import Selection, with_spectra
from spectrasort.line.messages import ORDINARY
from spectrasort.model.file import Model
from spectrasort.model.metrics import share
from spectrasort.spectra.spectra import Array
from spectrasort.text import key
from spectrasort.verdict import Decision


def evaluate(journal: sqlite3.Connection, selection: Selection) -> dict[str, Any]:
    """Accuracy from late labels.

    Rejects are seldom labelled, so each label stands for all the items that got the same decision. With no lot or
    time, that is those from the first labelled item to the last.
    """
    condition = f"mode IN {ORDINARY}"
    if selection == Selection():
        first, last = journal.execute("SELECT min(item), max(item) FROM labels WHERE source = 'late'").fetchone()
        condition += f" AND id BETWEEN {first or 0:d} AND {last or 0:d}"
    decided, labelled = Counter[str](), []
    for row in replace(selection, condition=condition).rows(journal):
        decided[call := row["label"] if row["verdict"] == "ok" else ""] += 1
        if row["source"] == "late":
            labelled.append((call, row["truth"]))
    if not labelled:
        raise InputError("None of these items has a late label. Attach some with `spectrasort journal label`.")
    spelling = {key(name): name for name in [*(truth for _, truth in labelled), *decided]}
    calls, truths = np.array([(call, spelling[key(truth)]) for call, truth in labelled]).T
    sampled = Counter(calls.tolist())
    weights = np.array([decided[call] / sampled[call] for call in calls])

    def estimate(hits: Array, among: Array) -> dict[str, float] | None:
        own = weights[among]
        return share(hits[among], np.arange(len(own)), own / own.sum()).model_dump() if len(own) else None

    unsampled = {call or "fallback": count for call, count in decided.items() if call not in sampled}
    return {
        "items": decided.total(),
        "labelled": len(labelled),
        "unsampled": unsampled,
        "ok_accuracy": estimate(calls == truths, calls != ""),
        "purity": {call: estimate(calls == truths, calls == call) for call in sorted(sampled) if call},
        # Where some decision has no label, nothing says how much of each class it took.
        "losses": {
            truth: estimate((calls != "") & (calls != truths), truths == truth)
            for truth in ([] if unsampled else sorted(set(truths.tolist())))
        },
    }


def replay(journal: sqlite3.Connection, selection: Selection, model: Model) -> Iterator[tuple[sqlite3.Row, Decision]]:
    """Each item whose verdict came from all its scans, with this model's decision."""
    judged = replace(selection, condition="verdict IN ('ok', 'uncertain', 'unknown', 'dark') AND stopped_at IS NULL")
    for rows, spectra in with_spectra(journal, judged):
        variant = rows[0]["variant"] if rows[0]["variant"] in model.manifest.variants else None
        yield from zip(rows, model.predict(spectra, variant, unclipped=True), strict=True)
