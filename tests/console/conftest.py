import re
import shutil

import pytest

from helpers import eventually


@pytest.fixture
def start(start):
    """Starts a simulated line whose console is at `.address`."""

    def started(console=None, **changes):
        line = start(console={"enabled": True, "port": 0} | (console or {}), **changes)
        line.address = eventually(lambda: re.search(r"console is at (\S+)", line.log))[1]
        return line

    return started


@pytest.fixture(scope="session")
def program():
    def find(name):
        path = shutil.which(name)
        assert path, f"{name} is not on PATH. docs/console.md says what to install."
        return path

    return find
