import h5py
import numpy as np
import pytest
from scipy.io import savemat

from spectrasort import InputError, read_spectra

AXIS, LABELS = np.arange(850.0, 862, 2), ["male", "female", "male", "female"]
X = np.sin(AXIS / 20) + np.random.default_rng(0).random((4, 1))


def cells(*things):
    array = np.empty(len(things), object)
    for index, thing in enumerate(things):
        array[index] = thing
    return array


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "wavelengths": AXIS, "labels": LABELS},
        {"X": X.T, "wl": AXIS[:, None], "class": cells(*LABELS), "protein": [9.5, 8, 7, 6]},
        {"X": X, "VarLabels": [f"{x:g} nm" for x in AXIS], "y": LABELS, "id": [101, 102, 103, 104]},
        {"set": {"data": X, "axisscale": cells([], AXIS), "label": cells(*LABELS), "name": "eggs"}},
        {"eggs": np.rec.fromarrays([cells(*X), cells(*LABELS)], names="spectrum,label"), "nm": AXIS},
    ],
)
def test_spectra_are_found_among_the_variables(tmp_path, variables):
    savemat(tmp_path / "a.MAT", variables, do_compression=True)
    spectra = read_spectra(tmp_path / "a.MAT")
    assert (spectra.values.tolist(), spectra.wavelengths.tolist()) == (X.tolist(), AXIS.tolist())
    assert spectra.labels.tolist() == LABELS


def test_the_largest_set_is_read_and_another_can_be_named(tmp_path):
    sets = {"cal_X": X, "cal_Y": [1.5, 2, 3, 4], "val_X": X[:2], "val_Y": [5.5, 6], "axis": AXIS}
    savemat(tmp_path / "a.mat", sets)
    spectra = read_spectra(tmp_path / "a.mat")
    assert (len(spectra), spectra.labels, list(spectra.metadata)) == (4, None, ["cal_Y"])
    assert "a.mat:val_X" in spectra.notes[0]
    assert read_spectra(tmp_path / "a.mat:val_X", label="val_Y").labels.tolist() == ["5.5", "6"]


def test_version_7_3(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["X"], file["wavelengths"] = X.T, AXIS[:, None]
        words = [
            file.create_dataset(f"#refs#/{n}", data=np.uint16([[ord(c)] for c in w])) for n, w in enumerate(LABELS)
        ]
        for word in words:
            word.attrs["MATLAB_class"] = np.bytes_("char")
        file.create_dataset("labels", data=[[word.ref for word in words]], dtype=h5py.ref_dtype)
    spectra = read_spectra(tmp_path / "a.mat")
    assert (spectra.values.tolist(), spectra.labels.tolist()) == (X.tolist(), LABELS)


def test_a_cut_file_and_a_vast_array_are_refused(tmp_path):
    savemat(tmp_path / "a.mat", {"X": X, "wl": AXIS})
    (tmp_path / "a.mat").write_bytes((tmp_path / "a.mat").read_bytes()[:250])
    with pytest.raises(InputError, match="damaged"):
        read_spectra(tmp_path / "a.mat")
    with h5py.File(tmp_path / "b.mat", "w", userblock_size=512) as file:
        file.create_dataset("X", (10**6, 10**5), float, chunks=True)
    with pytest.raises(InputError, match="the limit"):
        read_spectra(tmp_path / "b.mat")
