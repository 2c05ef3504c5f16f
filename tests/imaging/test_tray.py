"""A simulated tray through `extract`, `train` and `map`."""

import csv
import json

import numpy as np
import pytest
from PIL import Image
from spectral.io import envi

from spectrasort import load_model, read_spectra
from spectrasort.cubes.pictures import class_colours
from spectrasort.cubes.simulated import CLASSES, PANEL, save_tray


def references(tray):
    return "--white", tray.white, "--dark", tray.dark


@pytest.mark.parametrize("seed", range(4))
def test_sixty_seeds_give_sixty_spectra_with_their_labels(cli, tmp_path, seed):
    tray = save_tray(tmp_path / "tray", seed=seed)
    (tmp_path / "l.csv").write_text(
        "object,label\n" + "".join(f"{n},{name}\n" for n, name in enumerate(tray.labels, 1))
    )
    cli(
        "extract",
        tray.cube,
        *references(tray),
        "--panel",
        PANEL,
        "--labels",
        tmp_path / "l.csv",
        "-o",
        tmp_path / "t.csv",
    )
    spectra = read_spectra(tmp_path / "t.csv")
    assert (spectra.labels.tolist(), len(set(spectra.groups)), spectra.signal) == (tray.labels, 60, "reflectance")
    np.testing.assert_allclose(spectra.values, 0.85 * tray.reflectance, rtol=0.04)  # 0.85 is a seed's mean shading
    assert Image.open(tmp_path / "t.objects.png").size == (780, 450)


def test_one_cube_for_a_class_is_one_group_and_train_says_so(cli, tmp_path):
    for seed, name in enumerate(CLASSES):
        tray = save_tray(tmp_path / "trays" / name, [name] * 60, seed)
    (tmp_path / "trays" / "labels.csv").write_text("file,label\nfresh.raw,fresh\naged,aged\n")
    cli("extract", tmp_path / "trays", *references(tray), "-o", tmp_path / "t.csv")
    result = cli("train", tmp_path / "t.csv", "--model", "lda", "-o", tmp_path / "x.model")
    assert (result.status, "aged, fresh has only one group" in result.err) == (2, True)


def test_map_repeats_the_extraction_and_finds_each_seeds_class(cli, tmp_path):
    for seed in range(6):
        name = CLASSES[seed % 2]
        save_tray(tmp_path / "trays" / name / str(seed), [name] * 60, seed)
    cli("extract", tmp_path / "trays", "--panel", PANEL, "--smooth", 5, "--band", 1100, "-o", tmp_path / "t.csv")
    assert len(read_spectra(tmp_path / "t.csv")) == 360
    assert cli("train", tmp_path / "t.csv", "--model", "lda", "-o", tmp_path / "x.model").status == 0
    assert "panel=0.5 smooth=5" in load_model(tmp_path / "x.model").manifest.extraction

    tray = save_tray(tmp_path / "new" / "tray", seed=9)
    command = "map", tmp_path / "x.model", tray.cube, "-o", tmp_path / "map.png", "--json"
    assert "Give --white" in cli(*command).err
    objects = json.loads(cli(*command, *references(tray)).out)["objects"]
    assert [row["predicted"] for row in objects] == tray.labels
    assert sum(row["verdict"] == "ok" for row in objects) >= 54
    picture, colours = Image.open(tmp_path / "map.png"), dict(zip(sorted(CLASSES), class_colours(2), strict=True))
    for row in (row for row in objects if row["verdict"] == "ok"):
        assert picture.getpixel((3 * row["x"] + 1, 3 * row["y"] + 11)) == colours[row["predicted"]]

    verdicts = json.loads(cli(*command, *references(tray), "--pixels").out)["verdicts"]
    assert verdicts["ok"] > 0.9 * sum(verdicts.values())
    with (tmp_path / "map.objects.csv").open() as stream:
        shares = [float(row[f"share {name}"]) for row, name in zip(csv.DictReader(stream), tray.labels, strict=True)]
    assert np.mean(shares) > 0.9

    # A spot of another material in one seed is unknown, though the limits were widened for pixels.
    counts = np.memmap(tray.cube.with_suffix(".raw"), "<u2", "r+", shape=(150, 64, 260))
    y, x = objects[5]["y"], objects[5]["x"]
    counts[y - 2 : y + 3, 40:50, x - 2 : x + 3] //= 2
    counts.flush()
    spotted = json.loads(cli(*command, *references(tray), "--pixels").out)["objects"][5]
    assert spotted["share (doubtful)"] * spotted["pixels"] >= 45

    # One object that is half of each class is drawn so, whatever is made of its mean.
    halves = np.where(
        np.arange(40)[:, None] < 20, *(0.85 * tray.reflectance[tray.labels.index(name)] for name in CLASSES)
    )
    values = (halves + np.random.default_rng(0).normal(0, 0.003, (30, 40, 64))).astype("f4")
    envi.save_image(str(tmp_path / "half.hdr"), values, metadata={"wavelength": np.linspace(950, 1700, 64).tolist()})
    result = cli("map", tmp_path / "x.model", tmp_path / "half.hdr", *command[3:], "--pixels", "--background", "none")
    assert min(json.loads(result.out)["classes"][name] for name in CLASSES) > 500


def test_inspect_plots_spectra_and_describes_a_cube(cli, table, tmp_path):
    assert cli("inspect", table, "--plot", tmp_path / "p.png").status == 0
    assert len(Image.open(tmp_path / "p.png").getcolors(1 << 24)) > 100
    said = json.loads(cli("inspect", save_tray(tmp_path / "a").white.with_suffix(".raw"), "--json").out)
    assert (said["lines"], said["samples"], said["range"]) == (20, 260, "950–1700 nm")
