"""Stopping early, on a model so simple that its true probabilities are known at any noise."""

import json

import numpy as np
import pytest

from spectrasort.files import shipped
from spectrasort.model.engines import Engine
from spectrasort.model.manifest import Protection, Share, Thresholds
from spectrasort.model.stopping import EarlyStop

SCANS, NOISE, ITEMS = 4, 0.6, 20_000
FULL_VARIANCE = 0.5 + NOISE**2 / SCANS


def items(random, count):
    """Band 0 is -1 for a female and 1 for a male, give or take. Band 1 holds only noise, and shows as novelty."""
    male = random.random(count) < 0.5
    return np.stack([random.normal(2 * male - 1, np.sqrt(0.5)), np.zeros(count)], axis=1), male


def outputs(rows):
    male = 1 / (1 + np.exp(-2 * rows[:, 0] / FULL_VARIANCE))
    return np.stack([1 - male, male], axis=1), np.abs(rows[:, 1]) / (3 * NOISE / np.sqrt(SCANS))


@pytest.fixture
def stop(model, monkeypatch):
    def made(give_up, protect=None, brightness=5):
        random = np.random.default_rng(0)
        rows = items(random, 400)[0] + random.normal(0, NOISE / np.sqrt(SCANS), (400, 2))
        simple = model.with_arrays("spectra", {"values": rows}).with_manifest(
            validation=model.manifest.validation.model_copy(update={"accuracy": Share(value=0.9035, low=0, high=1)}),
            exposure=model.manifest.exposure.model_copy(
                update={"lowest_mean": -brightness, "highest_mean": brightness}
            ),
            thresholds=Thresholds(confidence=0.5, protect=protect or {}),
        )
        monkeypatch.setattr(Engine, "outputs", lambda _, rows: outputs(rows))
        return EarlyStop(simple, Engine(*[None] * 5), np.array(NOISE), SCANS, give_up)

    return made


def run(stop):
    """Each item's scans and early decision, whether it is male, and whether all its scans say so."""
    random = np.random.default_rng(1)
    values, male = items(random, ITEMS)
    means = values + random.normal(0, NOISE, (SCANS, ITEMS, 2)).cumsum(0) / np.arange(1, SCANS + 1)[:, None, None]
    found = [outputs(each) for each in means]
    for item in range(ITEMS):
        tries = ((n + 1, stop.decide(n + 1, means[n, item], found[n][0][item], found[n][1][item])) for n in range(3))
        yield (*next((each for each in tries if each[1]), (SCANS, None)), male[item], means[-1, item, 0] > 0)


def test_it_costs_no_more_than_allowed_and_its_probabilities_are_true(stop):
    scans, decisions, male, full = zip(*run(stop(0.005)), strict=True)
    said = [decision.label == "male" if decision else last for decision, last in zip(decisions, full, strict=True)]
    assert np.equal(full, male).mean() - np.equal(said, male).mean() < 0.005
    assert (SCANS + 0.5) / (np.mean(scans) + 0.5) > 2
    first = [n for n in range(ITEMS) if scans[n] == 1]
    claimed = np.mean([decisions[n].probability for n in first])
    assert claimed == pytest.approx(np.equal(said, male)[first].mean(), abs=0.007)


def test_it_never_gives_a_protected_item_another_class(stop):
    guarded = stop(0.005, {"female": Protection(share=0.99, ceiling=0.5)})
    assert {decision.label for _, decision, _, _ in run(guarded) if decision} == {"female"}


@pytest.mark.parametrize("spectrum", [[3, 4], [30, 0], [np.nan, 0]], ids=["foreign", "too bright", "nan"])
def test_an_odd_item_gets_all_its_scans(stop, spectrum):
    probabilities, novelty = outputs(rows := np.array([spectrum]))
    assert stop(0.005).decide(1, rows[0], probabilities[0], novelty[0]) is None


def test_noise_alone_does_not_make_normalised_spectra_too_bright(stop):
    probabilities, novelty = outputs(rows := np.array([[3, -2.5]]))
    assert stop(0.005, brightness=0).decide(1, rows[0], probabilities[0], novelty[0] / 5).label == "male"


def test_the_feeder_releases_clear_items_early_but_captures_with_every_scan(start):
    changes = {"spectrometer": {"scans": 4, "exposure_ms": 1}, "indexed": {"give_up_points": 0.5}}
    line = start("indexed", simulation={"shot_noise": True}, **changes)
    line.sorts(12)
    line.ask("capture", label="male", count=2)
    line.stop()
    records = [fate.record for fate in line.fates()]
    assert {record["mode"] for record in records if record["stopped_at"]} == {"sort"}
    assert not [fate for fate in line.fates() if fate.bin not in ("fallback", line.fed.labels[fate.row])]


def test_bench_times_each_variant_and_finds_the_belts_limit(cli, model, model_file):
    config = shipped("device-config") / "eggs-belt.toml"
    found = json.loads(cli("bench", model_file, "--calls", 10, "--config", config, "--json").out)
    assert [each["variant"] for each in found["variants"]] == list(model.manifest.variants)
    assert all(each["agreement"] >= 0.99 and sum(each["histogram"]["counts"]) == 10 for each in found["variants"])
    # An egg fills the beam for 40 - 4 - 2 × 2 mm, and needs (3 + 1) × 60 + 10 ms there.
    assert found["line"]["belt_mm_s"] in (127, 128)
