"""Reading, calibrating and separating. Spectral Python writes the cubes, and SciPy smooths them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from spectral.io import envi

from spectrasort import InputError, read_spectra
from spectrasort.cubes.envi import open_cube
from spectrasort.cubes.objects import find_objects
from spectrasort.cubes.scene import Scene

AXIS = np.linspace(900, 1600, 8)
RANDOM = np.random.default_rng(0)
RAW, WHITE, DARK = (RANDOM.integers(low, low + 50, (23, 7, 8)) for low in (100, 200, 0))
Y, X = np.mgrid[:60, :90]


def save(path, values, dtype="u2", metadata=(), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = {"wavelength": AXIS.tolist()} | dict(metadata)
    envi.save_image(str(path), np.asarray(values), dtype=dtype, metadata=fields, force=True, **options)
    return path


def edited(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) < radius


def scene_of(picture):
    return picture[..., None] * np.linspace(0.8, 1, 8) + np.random.default_rng(1).normal(0, 0.004, (60, 90, 8))


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
@pytest.mark.parametrize(
    ("dtype", "order", "suffix"), [("u1", 0, ""), ("i2", 1, ".raw"), ("u4", 0, ".dat"), ("f8", 1, ".img")]
)
def test_every_layout_reads_to_what_was_saved(tmp_path, interleave, dtype, order, suffix):
    save(tmp_path / "a.b.hdr", RAW, dtype, interleave=interleave, byteorder=order, ext=suffix)
    for name in ("a.b.hdr", f"a.b{suffix}"):
        cube = open_cube(tmp_path / name)
        assert (cube.read(slice(None)).tolist(), cube.wavelengths.tolist()) == (RAW.tolist(), AXIS.tolist())


@pytest.mark.parametrize(
    "axis",
    [
        "Wavelength = {" + "\r\n,".join(map(str, AXIS)) + "}",
        "wavelength units = Micrometers\nwavelength = {" + ",".join(map(str, AXIS / 1000)) + ",}",
        "wavelength = {" + ",".join(map(str, AXIS / 1000)) + "}",
        "band names = {" + ",\n".join(f"{x} ({x + 2})" for x in AXIS) + "}",
        "band names = {" + ",".join(f"Band {n} ({x} Nanometers)" for n, x in enumerate(AXIS)) + "}",
    ],
)
def test_headers_as_cameras_write_them(tmp_path, axis):
    (tmp_path / "a.raw").write_bytes(b"skip" + RAW.astype("<u2").tobytes())
    (tmp_path / "a.hdr").write_text(
        "ENVI\ndescription = {20 °C,\nlines = 1}\n;samples = 2\nsamples=7\nLines   = 23\nbands = 8\ndata type = 12\n"
        f"interleave = BIP\nheader offset = 4\ndata ignore value = {RAW[0, 0, 0]}\n"
        f"reflectance scale factor = 200\n{axis}\n",
        "latin-1",
    )
    cube = open_cube(tmp_path / "a.hdr")
    np.testing.assert_allclose(cube.wavelengths, AXIS)
    np.testing.assert_allclose(cube.read(slice(None)), np.where(RAW[0, 0, 0] == RAW, np.nan, RAW / 200), rtol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lines = 23", "lines = 23000000000", "claims 23000000000 × 7 × 8"),
        ("lines = 23", "lines = -1", "not a size"),
        ("lines = 23", "lines = many", "not a number"),
        ("lines = 23", "", "does not give `lines`"),
        ("bands = 8", "bands = 7", "8 wavelengths for 7 bands"),
        ("data type = 12", "data type = 6", "Only real numbers"),
        ("ENVI\n", "", "not an ENVI header"),
    ],
)
def test_a_wrong_header_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        open_cube(edited(save(tmp_path / "a.hdr", RAW), old, new))


@pytest.mark.parametrize("lines", [1, 5, 23])
@pytest.mark.parametrize("has_dark", [True, False])
@pytest.mark.parametrize("smooth", [0, 5])
def test_calibration_and_smoothing_follow_their_formulas(tmp_path, lines, has_dark, smooth):
    cube, white, dark = (
        open_cube(save(tmp_path / f"{name}.hdr", values, interleave=interleave))
        for name, values, interleave in [("a", RAW, "bil"), ("w", WHITE[:lines], "bsq"), ("d", DARK[:lines], "bip")]
    )
    high, low = (values if lines == 23 else values[:lines].mean(axis=0) for values in (WHITE, DARK * has_dark))
    expected = 0.5 * (RAW - low) / (high - low)
    picture = (savgol_filter(expected, 5, 3, mode="nearest") if smooth else expected)[..., 3]
    for axis in range(3 * bool(smooth)):
        expected = savgol_filter(expected, 5, 3, axis=axis, mode="nearest")
    scene = Scene(cube, white, dark if has_dark else None, 0.5, smooth)
    np.testing.assert_allclose(
        np.concatenate([scene.read(strip) for strip in scene.strips(values=1)]), expected, rtol=1e-5
    )
    np.testing.assert_allclose(scene.picture(3), picture, rtol=1e-5)


def test_references_that_do_not_fit_are_refused(tmp_path):
    cube, white, dark, narrow = (
        open_cube(save(tmp_path / f"{n}.hdr", v)) for n, v in enumerate([RAW, WHITE, DARK, WHITE[:, :3]])
    )
    with pytest.raises(InputError, match="swapped"):
        Scene(cube, dark, white)
    with pytest.raises(InputError, match="3 samples"):
        Scene(cube, narrow, None)


@settings(max_examples=60)
@given(st.floats(3, 9), st.floats(1, 3), st.floats(0, 3.2), st.floats(0, 1))
def test_one_seed_is_never_split(width, ratio, angle, shift):
    y, x = Y - 30 + shift, X - 45 + shift
    seed = np.hypot((y * np.cos(angle) + x * np.sin(angle)) / ratio, x * np.cos(angle) - y * np.sin(angle)) < width
    assert (find_objects(seed * 1.0, 0.5, None, True) == seed).all()


@settings(max_examples=60)
@given(st.floats(5, 13), st.floats(5, 13), st.floats(-0.6, 0.6))
def test_two_round_seeds_part_where_they_touch(first, second, angle):
    apart = 0.95 * (first + second)
    one, other = disc(30, 30, first), disc(30 + apart * np.sin(angle), 30 + apart * np.cos(angle), second)
    objects = find_objects((one | other) * 1.0, 0.5, None, True)
    assert objects.max() == 2
    assert min(np.bincount(objects[own]).max() / own.sum() for own in (one & ~other, other & ~one)) > 0.9


def test_a_spot_belongs_to_its_seed_but_the_gap_in_a_ring_and_dust_do_not():
    ring = disc(15, 15, 10.5) | disc(15, 35, 10.5) | disc(35, 15, 10.5) | disc(35, 35, 10.5)
    objects = find_objects(ring + disc(30, 70, 12) - 0.6 * disc(30, 70, 4) + disc(55, 5, 2), 0.5, None, True)
    assert (objects.max(), objects[25, 25], objects[55, 5]) == (5, 0, 0)
    assert (objects[disc(30, 70, 12)] == objects[30, 70]).all()


@pytest.mark.parametrize(("background", "levels"), [(0.03, [0.7, 0.2]), (0.9, [0.2, 0.3])])
def test_a_calibrated_cube_gives_dull_and_bright_objects_on_any_background(cli, tmp_path, background, levels):
    masks = [disc(30, 20, 12), disc(30, 60, 12)]
    values = scene_of(np.select(masks, levels, background)).astype("f4")
    values[30, 20, 2] = np.nan
    assert cli("extract", save(tmp_path / "a.hdr", values, "f4"), "-o", tmp_path / "t.csv").status == 0
    np.testing.assert_allclose(
        read_spectra(tmp_path / "t.csv").values, [np.nanmean(values[m], axis=0, dtype=float) for m in masks], rtol=1e-5
    )


def test_an_empty_tray_gives_no_spectra(cli, tmp_path):
    result = cli("extract", save(tmp_path / "a.hdr", scene_of(np.full((60, 90), 0.01)), "f4"), "-o", tmp_path / "t.csv")
    assert (result.status, "no object stands out" in result.err, (tmp_path / "t.csv").exists()) == (2, True, False)


def test_a_grid_takes_whole_squares_and_groups_them_by_object(cli, tmp_path):
    leaves = (abs(Y - 29.5) < 21) & ((abs(X - 19.5) < 11) | (abs(X - 64.5) < 16))
    values = scene_of(np.where(leaves, 0.5 + X / 500, 0.02))
    cli(
        "extract",
        save(tmp_path / "a.hdr", values, "f4"),
        "--grid",
        10,
        "--range",
        "1000-1500",
        "-o",
        tmp_path / "t.csv",
    )
    spectra = read_spectra(tmp_path / "t.csv")
    assert spectra.groups.tolist() == ["a.hdr #1"] * 8 + ["a.hdr #2"] * 12
    np.testing.assert_allclose(spectra.values[0], values[10:20, 10:20, 1:7].mean(axis=(0, 1)), rtol=1e-5)


def test_cubes_in_a_folder_take_the_references_beside_them(cli, tmp_path):
    for name, lamp in (("a/one", 1000), ("b/two", 3000)):
        folder, stem = name.split("/")
        save(tmp_path / f"{name}.hdr", 50 + lamp * scene_of(np.where(disc(30, 40, 15), 0.5, 0.03)))
        save(tmp_path / folder / f"WHITEREF_{stem}.hdr", np.full((3, 90, 8), 50 + lamp))
    save(tmp_path / "dark.hdr", np.full((1, 90, 8), 50))
    assert cli("extract", tmp_path, "--signal", "absorbance", "-o", tmp_path / "t.csv").status == 0
    spectra = read_spectra(tmp_path / "t.csv")
    np.testing.assert_allclose(spectra.values, [-np.log10(0.5 * np.linspace(0.8, 1, 8))] * 2, atol=2e-3)
    assert (spectra.labels.tolist(), spectra.groups.tolist()) == (["a", "b"], ["a/one.hdr", "b/two.hdr"])
    assert (tmp_path / "t.objects" / "b" / "two.png").exists()
