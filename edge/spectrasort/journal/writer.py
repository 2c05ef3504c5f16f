"""Writing the journal in batches, on a thread of its own, so that a slow or full disk holds nothing up."""

import json
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from spectrasort.errors import SpectrasortError
from spectrasort.journal.database import open_for_writing
from spectrasort.journal.room import make_room
from spectrasort.line.config import Config
from spectrasort.line.messages import Routed, Setup
from spectrasort.line.references import References
from spectrasort.spectra.scale import Scale

BATCH_S = 0.5
_MOST_WAITING = 20_000  # items, while the disk refuses them; older ones become a gap
_MOST_SPECTRA_WAITING = 2_000

_OVERFULL = (
    "The journal is over journal.most_mb, and all that is in it is labelled or held. Raise it, or lower hold_days."
)

_Row = tuple[Any, ...]


class Journal:
    """Items come numbered from 1 in each run, and get ids that go on from the last run's."""

    def __init__(self, config: Config) -> None:
        self._config, self._started = config, time.time()
        self._database: sqlite3.Connection | None = None
        self._run = self._base = 0
        self._lock, self._writing, self._closing = threading.Lock(), threading.Lock(), threading.Event()
        self._items, self._spectra = deque[_Row](), deque[_Row](maxlen=_MOST_SPECTRA_WAITING)
        self._events, self._setups, self._gaps = deque[_Row](maxlen=1000), deque[_Row](maxlen=100), deque[_Row]()
        # Items are routed out of order. All before `_next` are accounted for, and so are those in `_ahead`.
        self._next, self._ahead = 1, set[int]()
        self.trouble: str | None = None
        self._overfull = False
        self.open_lot: str | None = None
        """The lot that the last run left unfinished."""
        self.write()
        self._thread = threading.Thread(target=self._keep_writing, name="journal", daemon=True)
        self._thread.start()

    def item(self, routed: Routed) -> None:
        label, probability, _, novelty = routed.decision or (None,) * 4
        unix_s = time.time() - (time.monotonic_ns() - routed.detected_ns) / 1e9
        decided = (
            routed.lane,
            routed.mode,
            str(routed.verdict),
            *((label, probability, novelty) if label else (None,) * 3),
        )
        timings = (*(routed.exposure_ns or (None, None)), routed.stopped_at, routed.decision_us, routed.valve_late_us)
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

    def setup(
        self, setup: Setup, model: str | None, lanes: Mapping[str, str], scale: Scale, references: References
    ) -> None:
        row = (setup.number, time.time(), model, setup.variant, setup.instrument, json.dumps(lanes))
        with self._lock:
            self._setups.append((*row, scale.model_dump_json(), references.model_dump_json()))

    def id_of(self, item: int) -> int:
        """Writes what is waiting first, so that the item can be looked up."""
        self.write()
        if self._database is None:
            raise SpectrasortError(self.trouble)
        return self._base + item

    def event(self, kind: str, detail: str) -> None:
        with self._lock:
            self._events.append((time.time(), kind, detail))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self.write(last=True)
        if self._database:
            self._database.close()

    def _keep_writing(self) -> None:
        while not self._closing.wait(BATCH_S):
            self.write()

    def write(self, *, last: bool = False) -> None:
        with self._writing:
            self._write(last)

    def _write(self, last: bool) -> None:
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
                roomy = make_room(database, self._config.journal) if any(batch) else not self._overfull
                if last:
                    database.execute("UPDATE runs SET ended = ? WHERE id = ?", (time.time(), self._run))
            self._overfull, self.trouble = not roomy, None if roomy else _OVERFULL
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
            (self._base,) = database.execute(
                "SELECT coalesce(max(id), 0) FROM (SELECT max(id) AS id FROM items UNION SELECT max(item) FROM spectra "
                "UNION SELECT max(first + count - 1) FROM gaps UNION SELECT max(coalesce(last, first - 1)) FROM lots)"
            ).fetchone()
            # How many items the last second before a power cut held cannot be known, so that gap has no count.
            database.execute(
                "INSERT INTO gaps SELECT id, ?, ?, NULL, 'the run was cut off' FROM runs "
                "WHERE ended IS NULL AND id = (SELECT max(id) FROM runs)",
                (self._started, self._base + 1),
            )
            (self.open_lot,) = database.execute("SELECT max(name) FROM lots WHERE ended IS NULL").fetchone()
            row = (self._started, self._config.model_dump_json())
            self._run = database.execute("INSERT INTO runs VALUES (NULL, ?, NULL, ?)", row).lastrowid or 0
        return database

    def _insert(self, database: sqlite3.Connection, *batch: list[_Row]) -> None:
        items, spectra, setups, gaps, events = batch
        run, base = self._run, self._base
        database.executemany(f"INSERT INTO items VALUES (? + {base}, {run}{', ?' * 14})", items)
        database.executemany(f"INSERT OR REPLACE INTO spectra VALUES (? + {base}, ?)", spectra)
        database.executemany(f"INSERT INTO setups VALUES ({run}{', ?' * 8})", setups)
        database.executemany(f"INSERT INTO gaps VALUES ({run}, ?, ? + {base}, ?, ?)", gaps)
        database.executemany(f"INSERT INTO events VALUES ({run}, ?, ?, ?)", events)


def _gaps(numbers: Iterable[int], reason: str) -> Iterator[_Row]:
    """One row for each run of consecutive numbers."""
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        members = [number for _, number in run]
        yield time.time(), members[0], len(members), reason
