import time

import numpy as np
import pytest

from running import merged
from spectrasort import InputError
from spectrasort.files import shipped
from spectrasort.line.config import Config, load_config
from spectrasort.line.messages import Measured, Opened
from spectrasort.line.references import Referee, References
from spectrasort.spectra.signal import Signal

LAMP = np.linspace(2000, 5000, 50)  # counts a millisecond
USUAL = load_config(shipped("device-config") / "cocoons-indexed.toml").model_dump()  # 200 ms, and 8 for the white


def referee(name="NIRQUEST512 A", signal=Signal.TRANSMITTANCE, **changes):
    opened = Opened(name, np.linspace(900, 1700, 50), 65535)
    return Referee(Config(**merged(USUAL, changes)), opened, signal, np.arange(50))


def frames(exposure_ms, light=0.0):
    counts = np.minimum(1500 + 3 * exposure_ms + light * LAMP * exposure_ms, 65535)
    return Measured(counts, np.ones(50), counts)


def darks(judge, references=None, exposures=(8, 200)):
    return judge.with_darks(references or References(), {ms: frames(ms) for ms in exposures})


def complete(judge):
    return judge.with_white(darks(judge), frames(8, 1))


@pytest.mark.parametrize("attenuator", [1, 0.25])
def test_a_white_with_its_own_exposure_and_attenuator_gives_the_true_transmittance(attenuator):
    judge = referee(references={"attenuator": attenuator})
    dark, white = judge.counts(judge.with_white(darks(judge), frames(8, attenuator)))
    np.testing.assert_allclose((frames(200, 0.03).mean - dark) / (white - dark), 0.03)


@pytest.mark.parametrize(("light", "cause"), [(2, "saturated"), (0.05, "too dim"), (-0.03, "swapped")])
def test_a_bad_white_is_refused(light, cause):
    with pytest.raises(InputError, match=cause):
        referee().with_white(darks(referee()), frames(8, light))


@pytest.mark.parametrize(("exposure_ms", "light", "has_white"), [(8, 1, False), (200, 1, False), (8, 0.3, True)])
def test_a_lit_dark_is_refused(exposure_ms, light, has_white):
    before = complete(referee()) if has_white else References()
    with pytest.raises(InputError, match="no dark"):
        referee().with_darks(before, {exposure_ms: frames(exposure_ms, light)})


def test_another_instrument_or_correction_invalidates_both():
    references = complete(referee())
    assert referee().lacking(references) is None
    for other in referee("NIRQUEST512 B"), referee(spectrometer={"boxcar": 2}):
        assert "The dark for 200 ms was taken with" in other.lacking(references)
        assert "The white was taken with" in other.lacking(darks(other, references))


def test_another_exposure_invalidates_only_the_dark():
    references, other = complete(referee()), referee(spectrometer={"exposure_ms": 100})
    assert "The dark for 100 ms has not been taken" in other.lacking(references)
    assert other.lacking(darks(other, references, (8, 100))) is None


def test_a_model_of_counts_needs_no_white():
    assert referee(signal=Signal.COUNTS).lacking(darks(referee())) is None


@pytest.mark.parametrize(("clock", "expired"), [("monotonic", True), ("time", False)])
def test_references_expire_by_the_monotonic_clock_and_not_by_a_jump_of_the_date(monkeypatch, clock, expired):
    references, later = complete(referee()), getattr(time, clock)() + 13 * 3600
    monkeypatch.setattr(time, clock, lambda: later)
    assert ("over 12 hours old" in (referee().lacking(references) or "")) == expired


def test_they_are_stored_whole(tmp_path):
    (references := complete(referee())).save(tmp_path)
    assert References.load(tmp_path) == references


@pytest.mark.parametrize(("content", "cause"), [('{"format_v', "damaged"), ('{"format_version": 2}', "newer release")])
def test_a_damaged_or_newer_file_is_named(tmp_path, content, cause):
    (tmp_path / "references.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        References.load(tmp_path)
