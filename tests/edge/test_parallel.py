import os
import sys

import pytest

from spectrasort import InputError, SpectrasortError, parallel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_STARTING_S", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})


def test_results_come_in_order_with_few_items_taken_ahead():
    taken = []
    items = (taken.append(number) or number for number in range(40))
    results = [(*result, len(taken)) for result in parallel.spread(lambda number: (number, os.getpid()), items)]
    assert [number for number, _, _ in results] == list(range(40))
    assert results[0][1] == os.getpid() != results[-1][1]
    assert max(ahead - number for number, _, ahead in results) <= 5


def test_an_error_and_a_death_reach_the_caller():
    def refuse(number):
        if number == 9:
            raise InputError("nine")

    with pytest.raises(InputError, match="nine"):
        list(parallel.spread(refuse, range(20)))
    with pytest.raises(SpectrasortError, match="killed"):
        list(parallel.spread(lambda number: number == 9 and os._exit(1), range(20)))
