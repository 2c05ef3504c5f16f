import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import write_table
from spectrasort.model.copies import originals
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.spectra.merge import merge


@pytest.fixture(scope="module")
def trained_on():
    return simulated_cocoons(300, bands=96)


def test_scores_are_those_of_the_predictions(cli, model, model_file, cocoons, table):
    right = np.array([decision.label for decision in model.predict(cocoons)]) == cocoons.labels
    result = cli("evaluate", model_file, table, "--json")
    scores = json.loads(result.out)
    assert (scores["rows"], scores["rows_trained_on"], result.err) == (200, 0, "")
    assert scores["accuracy"]["value"] == pytest.approx(right.mean())


@pytest.mark.parametrize("digits", [17, 5])
def test_training_rows_are_left_out(cli, model_file, cocoons, table, trained_on, tmp_path, digits):
    copies = replace(trained_on[:30], values=trained_on.values[:30].round(digits))
    result = cli(
        "evaluate", model_file, write_table(merge([copies, cocoons], "both"), tmp_path / "mixed.csv"), "--json"
    )
    assert json.loads(result.out) == json.loads(cli("evaluate", model_file, table, "--json").out) | {
        "rows_trained_on": 30
    }
    assert "lines 2, 3, 4" in result.err


def test_the_training_table_is_scored_with_a_caution(cli, model_file, trained_on, tmp_path):
    result = cli("evaluate", model_file, write_table(trained_on, tmp_path / "all.csv"), "--json")
    assert json.loads(result.out)["rows_trained_on"] == 300
    assert "flatters" in result.err


def test_only_a_report_needs_the_train_extra(model_file, table, tmp_path):
    script = "import sys; sys.modules['torch'] = None; from spectrasort.cli import main; main()"
    plain = [sys.executable, "-c", script, "evaluate", model_file, table]
    assert subprocess.run(plain, capture_output=True).returncode == 0
    refused = subprocess.run([*plain, "-o", tmp_path / "report.html"], capture_output=True, text=True)
    assert refused.returncode == 2
    assert "train extra" in refused.stderr


@settings(max_examples=30)
@given(st.integers(0, 1000), st.integers(5, 300), st.integers(8, 200), st.sampled_from([1e-4, 1, 6e4]))
def test_copies_are_found_and_nothing_else(seed, count, bands, size):
    random = np.random.default_rng(seed)
    known, fresh = (size * simulated_cocoons(count, seed + other, bands).values for other in (0, 1))
    copied = random.integers(count, size=5)
    rows = np.vstack([known[copied] * (1 + random.uniform(-1e-5, 1e-5, (5, bands))), fresh, np.full(bands, np.nan)])
    assert originals(rows, known).tolist() == [*copied, *[-1] * (count + 1)]


def test_a_table_pasted_twice_is_all_copies(cocoons):
    both = np.vstack([cocoons.values, cocoons.values.round(5)])
    assert originals(both, both).tolist() == [*range(200), *range(200)]
