import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from helpers import write_table
from running import RunningLine
from spectrasort import load_model
from spectrasort.cli import main
from spectrasort.simulation.cocoons import simulated_cocoons

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=3000)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """A file's content makes a poor name: an archive holds the time, so it would differ between workers."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and not val.isprintable()) else None


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def model_file():
    """The cocoon network, trained on `simulated_cocoons(300, bands=96)`, with every variant. Do not write to it."""
    return Path(__file__).parent / "formats" / "v1.model"


@pytest.fixture(scope="session")
def model(model_file):
    return load_model(model_file)


@pytest.fixture(scope="session")
def cocoons():
    """From lots that `model` has not seen."""
    return simulated_cocoons(200, seed=1, bands=96)


@pytest.fixture(scope="session")
def table(cocoons, tmp_path_factory):
    return write_table(cocoons, tmp_path_factory.mktemp("table") / "cocoons.csv")


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs a command in this process. An exception that would be a traceback fails the test."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["spectrasort", *map(str, words)])
        capfd.readouterr()
        try:
            main()
            status = 0
        except SystemExit as stop:
            status = stop.code or 0
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture
def start(model_file, cocoons, tmp_path):
    """Starts the real service on a simulated line."""
    lines = []

    def started(machine="belt", *, referenced=True, spectra=cocoons, **changes):
        lines.append(line := RunningLine(model_file, spectra, tmp_path, machine, **changes))
        line.start()
        if referenced:
            line.take_references()
        return line

    yield started
    for line in lines:
        line.close()
