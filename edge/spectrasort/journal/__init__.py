"""The record of every item, in SQLite. `docs/journal.md` describes its tables."""
