"""Writing the journal in batches, on a thread of its own, so that a slow or full disk holds nothing up."""

import json
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from spectrasort.journal.database import open_for_writing
from spectrasort.line.config import Config
from spectrasort.line.messages import Routed, Setup
from spectrasort.line.references import References

BATCH_S = 0.5
_MOST_WAITING = 20_000  # items, while the disk refuses them; older ones become a gap
_MOST_SPECTRA_WAITING = 2_000

_Row = tuple[Any, ...]


class Journal:
    """Items come numbered from 1 in each run, and get ids that go on from the last run's."""

    def __init__(self, config: Config) -> None:
        self._config, self._started = config, time.time()
        self._database: sqlite3.Connection | None = None
        self._run = self._base = 0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._items, self._spectra = deque[_Row](), deque[_Row](maxlen=_MOST_SPECTRA_WAITING)
        self._events, self._setups, self._gaps = deque[_Row](maxlen=1000), deque[_Row](maxlen=100), deque[_Row]()
        # Items are routed out of order. All before `_next` are accounted for, and so are those in `_ahead`.
        self._next, self._ahead = 1, set[int]()
        self.trouble: str | None = None
        self._write()
        self._thread = threading.Thread(target=self._keep_writing, name="journal", daemon=True)
        self._thread.start()

    def item(self, routed: Routed) -> None:
        label, probability, _, novelty = routed.decision or (None,) * 4
        unix_s = time.time() - (time.monotonic_ns() - routed.detected_ns) / 1e9
        decided = (routed.lane, str(routed.verdict), label, probability, novelty)
        timings = (*(routed.exposure_ns or (None, None)), routed.decision_us, routed.valve_late_us)
        with self._lock:
            self._items.append((routed.item, routed.setup, unix_s, routed.detected_ns, *decided, *timings))
        self._ahead.add(routed.item)
        while self._next in self._ahead:
            self._ahead.remove(self._next)
            self._next += 1
        if len(self._ahead) > _MOST_WAITING:
            self.account_for(min(self._ahead), "the supervisor fell behind")

    def account_for(self, next_item: int, reason: str) -> None:
        """Items before `next_item` that have not been heard of never will be."""
        with self._lock:
            self._gaps.extend(_gaps((n for n in range(self._next, next_item) if n not in self._ahead), reason))
        self._next, self._ahead = max(self._next, next_item), {n for n in self._ahead if n >= next_item}

    def spectrum(self, item: int, spectrum: bytes) -> None:
        with self._lock:
            self._spectra.append((item, spectrum))

    def setup(self, setup: Setup, model: str, lanes: Mapping[str, str], references: References) -> None:
        row = (setup.number, time.time(), model, setup.variant, setup.instrument, json.dumps(lanes))
        with self._lock:
            self._setups.append((*row, references.model_dump_json()))

    def event(self, kind: str, detail: str) -> None:
        with self._lock:
            self._events.append((time.time(), kind, detail))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._write(last=True)
        if self._database:
            self._database.close()

    def _keep_writing(self) -> None:
        while not self._closing.wait(BATCH_S):
            self._write()

    def _write(self, *, last: bool = False) -> None:
        queues = self._items, self._spectra, self._setups, self._gaps, self._events
        with self._lock:
            batch = [list(queue) for queue in queues]
            for queue in queues:
                queue.clear()
        try:
            if self._database is None:
                self._database = self._begin()
            with self._database as database:
                self._insert(database, *batch)
                if last:
                    database.execute("UPDATE runs SET ended = ? WHERE id = ?", (time.time(), self._run))
            self.trouble = None
        except sqlite3.DatabaseError as error:
            self.trouble = f"The journal cannot be written ({error}). Sorting goes on; free some space on the disk."
            with self._lock:
                for queue, rows in zip(queues, batch, strict=True):
                    queue.extendleft(reversed(rows))
                if len(self._items) > _MOST_WAITING:
                    dropped = sorted(self._items.popleft()[0] for _ in range(_MOST_WAITING // 2))
                    self._gaps.extend(_gaps(dropped, "the disk was full"))

    def _begin(self) -> sqlite3.Connection:
        database = open_for_writing(self._config.state)
        with database:
            # How many items the last second before a power cut held cannot be known, so that gap has no count.
            database.execute(
                "INSERT INTO gaps SELECT id, ?, NULL, NULL, 'the run was cut off' FROM runs "
                "WHERE ended IS NULL AND id = (SELECT max(id) FROM runs)",
                (self._started,),
            )
            (self._base,) = database.execute(
                "SELECT max(coalesce((SELECT max(id) FROM items), 0), coalesce((SELECT max(item) FROM spectra), 0), "
                "coalesce((SELECT max(first + count - 1) FROM gaps), 0))"
            ).fetchone()
            row = (self._started, self._config.model_dump_json())
            self._run = database.execute("INSERT INTO runs VALUES (NULL, ?, NULL, ?)", row).lastrowid or 0
        return database

    def _insert(self, database: sqlite3.Connection, *batch: list[_Row]) -> None:
        items, spectra, setups, gaps, events = batch
        run, base = self._run, self._base
        database.executemany(f"INSERT INTO items VALUES (? + {base}, {run}{', ?' * 12})", items)
        database.executemany(f"INSERT OR REPLACE INTO spectra VALUES (? + {base}, ?)", spectra)
        database.executemany(f"INSERT INTO setups VALUES ({run}{', ?' * 7})", setups)
        database.executemany(f"INSERT INTO gaps VALUES ({run}, ?, ? + {base}, ?, ?)", gaps)
        database.executemany(f"INSERT INTO events VALUES ({run}, ?, ?, ?)", events)
        if spectra:
            newest, spectrum = spectra[-1]
            kept = int(self._config.journal.spectra_mb * 1e6 / len(spectrum))
            database.execute("DELETE FROM spectra WHERE item <= ?", (base + newest - kept,))


def _gaps(numbers: Iterable[int], reason: str) -> Iterator[_Row]:
    """One row for each run of consecutive numbers."""
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        members = [number for _, number in run]
        yield time.time(), members[0], len(members), reason
