import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrasort import InputError, load_model
from spectrasort.model import file


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return target


def with_manifest(**changes):
    def change(members):
        members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | changes).encode()

    return change


def test_a_saved_model_is_the_same_file(model, model_file, tmp_path):
    model.save(tmp_path / "copy.model")
    assert (tmp_path / "copy.model").read_bytes() == model_file.read_bytes()


def test_nothing_in_it_is_a_pickle(model_file):
    with zipfile.ZipFile(model_file) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "sha256", "npy", "onnx", "tflite"}
        for name in archive.namelist():
            if name.endswith(".npy"):
                assert np.load(archive.open(name), allow_pickle=False).dtype != object


@given(share=st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(model_file, tmp_path, share):
    content = model_file.read_bytes()
    (path := tmp_path / "cut.model").write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=r"cut\.model is not a model file, or is damaged"):
        load_model(path)


@given(share=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), in_directory=st.booleans())
def test_a_flipped_bit_is_refused_or_changes_nothing(model_file, tmp_path, share, bit, in_directory):
    content = bytearray(model_file.read_bytes())
    content[-1 - int(share * (3000 if in_directory else len(content)))] ^= 1 << bit
    (path := tmp_path / "flipped.model").write_bytes(content)
    try:
        loaded = load_model(path)
    except InputError:
        return
    loaded.save(path)
    assert path.read_bytes() == model_file.read_bytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_manifest(format_version=2), "format version 2.*Upgrade"),
        (with_manifest(classes=["male", "female"]), "manifest.json does not match"),
        (lambda members: members.update({"graphs/float.onnx": b"other"}), "float.onnx does not match"),
        (lambda members: members.pop("spectra/values.npy"), "values.npy does not match"),
        (lambda members: members.update({"manifest.json": b"[]"}), "not a model file"),
        (lambda members: members.update({"manifest.json": b"[" * 100_000}), "not a model file"),
    ],
)
def test_an_altered_file_is_refused(model_file, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        load_model(rewritten(model_file, tmp_path / "altered.model", change))


def test_a_file_that_unpacks_past_the_limit_is_refused(model_file, monkeypatch):
    monkeypatch.setattr(file, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        load_model(model_file)


def test_slots_change_every_variant_and_record_the_parent(model, cocoons):
    """With the last layer's rows swapped, each variant must say the opposite."""
    weights = model.arrays("weights")
    last = {name: weights[name][::-1] for name in ("head.layers.2.weight", "head.layers.2.bias")}
    child = model.with_slots(last)
    assert child.manifest.lineage == (model.id,)
    assert child.id != model.id
    for variant in model.manifest.variants:
        before, after = (each.engine(variant).outputs(cocoons.values)[0] for each in (model, child))
        np.testing.assert_allclose(after, before[:, ::-1], atol=1e-6)


def test_a_slot_keeps_its_shape(model):
    with pytest.raises(InputError, match="no slot"):
        model.with_slots({"head.layers.2.bias": np.zeros(3)})
