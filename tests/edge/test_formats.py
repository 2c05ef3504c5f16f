"""Files of each released format must open whole in every later release. They are never made again."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from spectrasort import load_model
from spectrasort.files import shipped
from spectrasort.journal.database import reading
from spectrasort.journal.writer import Journal
from spectrasort.line.config import load_config
from spectrasort.line.references import References
from spectrasort.line.shelf import Shelf

FORMATS = Path(__file__).parent.parent / "formats"


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(FORMATS / "state-v1", tmp_path / "state")


def test_a_version_1_model_keeps_its_id_and_its_decisions(cli, state):
    assert load_model(FORMATS / "v1.model").id == "93107a8a37be"
    replayed = json.loads(cli("journal", "replay", state, "--model", FORMATS / "v1.model", "--json").out)
    assert replayed == {"items": 16, "changes": []}


def test_version_1_references_and_shelf(state):
    assert References.load(state).white.counts[:2] == (19851.0200124108, 20997.83167856035)
    assert Shelf.load(state).current == {"default": "93107a8a37be"}


def test_a_version_1_journal_is_whole_after_a_new_run_has_written_to_it(cli, state):
    config = load_config(shipped("device-config") / "simulator.toml").model_copy(update={"state_dir": state})
    with closing(Journal(config)) as journal:
        assert journal.id_of(1) == 17
    report = json.loads(cli("journal", "report", "first", state, "--json").out)
    assert report["lanes"] == {"female": 8, "male": 5, "fallback": 3}
    with reading(state) as database:
        labels = [tuple(row) for row in database.execute("SELECT item, truth, source FROM labels")]
    assert labels == [(3, "male", "late"), (12, "male", "capture"), (13, "male", "capture"), (15, "check", "check")]
