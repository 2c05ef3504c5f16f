"""Folders, and the commands that read spectra."""

import csv
import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from spectrasort import InputError, read_spectra

AXIS = np.arange(500.0, 510)


def scan(path, level, axis=AXIS, title="Transmittance [%]", unit="nm"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"Wave [{unit}];{title}\n" + "".join(f"{x};{level + (x - 500) / 100}\n" for x in axis))
    return path


def table_in(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


def test_subfolders_name_classes_and_groups(tmp_path):
    for level, name in enumerate(["female/lot 1/2.txt", "female/lot 1/10.txt", "male/lot 2/1.txt", "male/lot 3/1.ttt"]):
        scan(tmp_path / name, 10 + level)
    for clutter in ("male/.DS_Store", "male/Thumbs.db", "README.txt", "male/photo.JPG"):
        (tmp_path / clutter).write_text("?")
    spectra = read_spectra(tmp_path)
    assert spectra.values[:, 0].tolist() == [10, 11, 12, 13]
    assert spectra.labels.tolist() == ["female", "female", "male", "male"]
    assert spectra.groups.tolist() == ["lot 1", "lot 1", "lot 2", "lot 3"]
    assert (spectra.signal, spectra.percent, spectra.notes) == (
        "transmittance",
        True,
        ("passed over README.txt, photo.JPG",),
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", "file,label,group\n2.txt,Male ,x\n1.txt,male,y\n3.txt,female,z\n"),
        ("labels.csv", "Our eggs\nid;label;group\n1;male;y\n2;male;x\n3;female;z\n"),
        ("list.tsv", "group\tscan\tLabel\ny\t1.TXT\tmale\nx\t.\\2.txt\tmale\nz\t3.txt\tfemale\n"),
    ],
)
def test_a_side_table_maps_files_to_labels_and_groups(tmp_path, name, content):
    for number in (1, 2, 3):
        scan(tmp_path / f"{number}.txt", 10 * number)
    (tmp_path / name).write_text(content)
    spectra = read_spectra(tmp_path)
    assert (spectra.labels.tolist(), spectra.groups.tolist()) == (["male", "male", "female"], ["y", "x", "z"])


def test_a_file_that_the_side_table_omits_is_named(tmp_path):
    for name in "abc":
        scan(tmp_path / "scans" / f"{name}.txt", 10)
    (tmp_path / "sexes.csv").write_text("file,sex\na,m\nb,f\nd,f\n")
    spectra = read_spectra(tmp_path / "scans", labels=tmp_path / "sexes.csv", label="sex")
    assert spectra.notes == ("sexes.csv names the absent d", "sexes.csv has no row for c.txt")
    with pytest.raises(InputError, match=r"no label on file c\.txt"):
        spectra.require_labels()


def test_scans_in_one_file_are_one_group(tmp_path):
    for name in ("a/1", "a/2", "b/1", "b/2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.csv").write_text("500,501,502,503\n1,2,3,4\n2,3,4,5\n")
    assert read_spectra(tmp_path).groups.tolist() == [
        f"{name}.csv" for name in ("a/1", "a/2", "b/1", "b/2") for _ in "12"
    ]


def test_a_cube_that_was_given_one_label_afterwards_is_one_group(tmp_path):
    rows = [("a", "x", 1), ("A", "x", 2), ("a", "y", 1), ("b", "y", 2)]
    lines = (f"{label},{cube} #{n},{cube},{n},1,2,3,4\n" for label, cube, n in rows)
    (tmp_path / "t.csv").write_text("label,group,cube,object,500,501,502,503\n" + "".join(lines))
    assert read_spectra(tmp_path / "t.csv").groups.tolist() == ["x", "x", "y #1", "y #2"]


def test_other_grids_are_resampled_over_the_shared_range(tmp_path):
    scan(tmp_path / "a.txt", 10)
    scan(tmp_path / "b.txt", 20, AXIS + 1.5)
    spectra = read_spectra(tmp_path)
    np.testing.assert_allclose(spectra.values, [[10], [20]] + (AXIS[2:] - 500) / 100)
    assert "resampled" in spectra.notes[0]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"title": "Absorbance"}, "a.txt has transmittance and .*b.txt has absorbance"),
        ({"unit": "cm-1"}, "axis in nm and .* axis in cm-1"),
        ({"title": "Transmittance", "level": 0.2}, "in percent and .* from 0 to 1"),
        ({"axis": AXIS + 8}, "share too little"),
        ({"axis": []}, "b.txt: found no"),
    ],
)
def test_unlike_files_are_not_mixed(tmp_path, other, message):
    scan(tmp_path / "a.txt", 10)
    scan(tmp_path / "b.txt", **{"level": 20} | other)
    with pytest.raises(InputError, match=message):
        read_spectra(tmp_path)


def test_convert_writes_the_standard_table_unscaled(cli, tmp_path):
    scan(tmp_path / "male" / "1.txt", 40)
    scan(tmp_path / "=female" / "1.txt", 50)
    assert (
        cli("convert", tmp_path / "male", tmp_path / "=female", "--range", "501-504", "-o", tmp_path / "t.csv").status
        == 0
    )
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "label,group,signal,file,501,502,503,504",
        "male,,transmittance,male/1.txt,40.01,40.02,40.03,40.04",
        "'=female,,transmittance,'=female/1.txt,50.01,50.02,50.03,50.04",
    ]


def test_convert_keeps_a_unit_and_a_percent_that_the_values_do_not_show(cli, tmp_path):
    result = cli("convert", scan(tmp_path / "a.txt", 0.5, unit="cm-1"), "-o", tmp_path / "t.csv", "--json")
    assert json.loads(result.out)["spectra"] == 1
    spectra = read_spectra(tmp_path / "t.csv")
    assert (spectra.unit, spectra.signal, spectra.percent) == ("cm-1", "transmittance", True)


def test_convert_overwrites_no_input(cli, tmp_path):
    before = scan(tmp_path / "male" / "1.csv", 40).read_text()
    assert cli("convert", tmp_path, "-o", tmp_path / "male" / "1.csv").status == 2
    assert (tmp_path / "male" / "1.csv").read_text() == before


def test_inspect_says_what_was_understood(cli, tmp_path):
    (tmp_path / "t.csv").write_text("label,499,500,501,502,503\na,0,1,2,3,4\nA ,0,1,,3,4\nb,0,1,2,3,9\n")
    said = json.loads(cli("inspect", tmp_path / "t.csv", "--json").out)
    assert (said["range"], said["labels"], said["missing_values"]) == ("500–503 nm", {"a": 2, "b": 1}, "1, on line 3")
    assert "trimmed 1 dead" in cli("inspect", tmp_path / "t.csv").out


def test_predict_decides_a_folder_in_percent_as_it_does_the_table(cli, model, model_file, cocoons, tmp_path):
    for number, values in enumerate(cocoons.values[:12]):
        lines = (f"{x}\t{100 * y}\n" for x, y in zip(cocoons.wavelengths, values, strict=True))
        (tmp_path / f"{number}.txt").write_text(f"nm\t{cocoons.signal} (%)\n" + "".join(lines))
    assert cli("predict", model_file, tmp_path, "-o", tmp_path / "out.log").status == 0
    found = [(row["file"], row["predicted"], row["verdict"]) for row in table_in(tmp_path / "out.log")]
    assert found == [(f"{n}.txt", d.label, d.verdict) for n, d in enumerate(model.predict(cocoons[:12]))]


def test_predict_keeps_every_row_in_order_across_parts_and_processes(
    cli, model, model_file, cocoons, table, tmp_path, monkeypatch
):
    monkeypatch.setattr("spectrasort.spectra.formats.rows._PART_ROWS", 7)
    for limit in ("_WORTH_STARTING_S", "_WORTH_SENDING_S"):
        monkeypatch.setattr(f"spectrasort.parallel.{limit}", 0)
    lines = table.read_text().splitlines()
    lines[100] = lines[100].rpartition(",")[0] + ","
    (tmp_path / "t.csv").write_text("\n".join(lines))
    result = cli("predict", model_file, tmp_path / "t.csv", "-o", tmp_path / "out.csv")
    found, expected = table_in(tmp_path / "out.csv"), model.predict(cocoons)
    assert "lines unknown: 101" in result.err
    assert (found.pop(99)["verdict"], expected.pop(99).verdict) == ("unknown", "ok")
    assert [(row["predicted"], row["verdict"]) for row in found] == [(d.label, d.verdict) for d in expected]
    np.testing.assert_allclose(
        [float(row["probability"]) for row in found], [d.probability for d in expected], atol=1e-6
    )


def test_a_terminal_without_the_letters_does_not_end_a_command(table):
    command = [sys.executable, "-m", "spectrasort", "inspect", table]
    assert subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True).returncode == 0
