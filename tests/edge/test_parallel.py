import os
import sys
import time

import numpy as np
import pytest

from spectrasort import InputError, SpectrasortError, parallel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_STARTING_S", 0)
    monkeypatch.setattr(parallel, "_WORTH_SENDING_S", 0)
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


def test_arrays_arrive_whole_whether_or_not_they_fit_the_shared_memory():
    random = np.random.default_rng(0)
    items = [[random.random(size) for size in random.choice([0, 3, 300_000, 600_000], 3)] for _ in range(20)]
    for sent, returned in zip(items, parallel.spread(np.hstack, items), strict=True):
        np.testing.assert_array_equal(returned, np.hstack(sent))


@pytest.mark.parametrize("forks", [0, 2])
def test_begun_work_is_given_in_order_and_is_not_waited_for_after_an_error(forks):
    with parallel.begun(lambda number: (number, os.getpid()), range(5), forks) as results:
        numbers, pids = zip(*results, strict=True)
    assert (numbers, os.getpid() in pids) == ((0, 1, 2, 3, 4), not forks)
    with pytest.raises(KeyboardInterrupt), parallel.begun(time.sleep, [1e6] * 5, forks):
        raise KeyboardInterrupt
