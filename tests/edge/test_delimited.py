import csv
import gzip
import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectrasort import InputError, Spectra, read_spectra
from spectrasort.spectra import merge
from spectrasort.spectra.formats import delimited
from spectrasort.spectra.table import read_parts
from spectrasort.spectra.writing import write_table

AXIS = [740, 740.5, 741, 742.25, 744]
VALUES = [[0.5, 0.25, -0.125, 1.5, 2], [0.75, 0.5, 0.375, 1250.5, 3], [0.1, 0.2, 0.3, 0.4, 1e-05]]
LABELS, GROUPS = ["male", "female", "male"], ["a", "b", "c"]
ROWS = [["label", "group", *AXIS], *([*named, *values] for *named, values in zip(LABELS, GROUPS, VALUES, strict=True))]


def text_of(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n", **dialect).writerows(rows)
    return stream.getvalue()


CLEAN = text_of(ROWS)
HEADER, BODY = CLEAN.split("\n", 1)
TURNED = text_of(zip(*ROWS, strict=True))


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_spectra(tmp_path / name, **options)

    return read


def with_header(spell):
    return text_of([["label", "group", *map(spell, AXIS)]]) + BODY


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas under a header with points": (HEADER + "\n").replace(",", ";")
    + BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": text_of([[str(cell).replace(".", ",") for cell in row] for row in ROWS]),
    "all quoted": text_of(ROWS, quoting=csv.QUOTE_ALL),
    "text quoted": text_of(ROWS, quoting=csv.QUOTE_NONNUMERIC),
    "thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "German thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250,5", "1.250,5"),
    "French thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250,5", "1\u202f250,5"),
    "no leading zero": CLEAN.replace(",0.", ",."),
    "minus sign": CLEAN.replace("-0", "−0"),
    "Windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "title": "Cocoons of March; lot 7,,,,,,\n\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "footer": CLEAN + "\nExported on Monday\n",
    "units row": HEADER + "\n,,AU,AU,AU,AU,AU\n" + BODY,
    "header repeated": CLEAN.replace("female", HEADER + "\nfemale"),
    "descending": text_of(row[:2] + row[:1:-1] for row in ROWS),
    "labels last": text_of(row[2:] + row[:2] for row in ROWS),
    "labels between": text_of(row[2:4] + row[:2] + row[4:] for row in ROWS),
    "spelling": CLEAN.replace("label", " Label").replace("male,c", "Male ,c"),
    "nm": with_header("{} nm".format),
    "X": with_header("X{}".format),
    "R": with_header("X{}.nm".format),
    "prefix": with_header("abs_{}".format),
    "µm": with_header(lambda nm: f"{nm / 1000} µm"),
    "total": CLEAN + "Total,,1,2,3,4,5\n",
    "mean and std": CLEAN + "Mean,,1,2,3,4,5\nStd,,1,2,3,4,5\n",
    "full width": CLEAN.replace("0.25", "\uff10\uff0e25").replace("male,c", "\uff4dale,c"),
    "line end in a title": '"Cocoons of\nMarch",,,\n' + CLEAN,
    "turned": TURNED,
    "turned with the axis second": text_of(zip(ROWS[1], ROWS[0], *ROWS[2:], strict=True)),
    "turned with a row count": "".join(f"{n - 1 if n > 1 else ''},{line}\n" for n, line in enumerate(TURNED.split())),
    "turned with decimal commas": TURNED.replace(",", ";").replace(".", ","),
    "turned under a title": "March\n\n" + TURNED.replace("\n", "\n\n"),
    "turned with labels last": text_of(zip(*(row[2:] + row[:2] for row in ROWS), strict=True)),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_as_people_save_it_gives_the_clean_result(read, content):
    spectra = read(content)
    assert (spectra.wavelengths.tolist(), spectra.values.tolist()) == (AXIS, VALUES)
    assert (spectra.labels.tolist(), spectra.groups.tolist(), spectra.metadata) == (LABELS, GROUPS, {})


@pytest.mark.parametrize("content", [CLEAN, TURNED], ids=["rows", "columns"])
def test_a_grade_named_std_is_no_summary(read, content):
    assert read(content.replace("female", "Std")).labels.tolist() == ["male", "Std", "male"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["雄", "雌"]),
        ("gbk", ["受精蛋", "无精蛋"]),
        ("latin-1", ["mâle", "femelle"]),
        ("latin-1", ["männlich", "weiblich"]),
        ("latin-1", ["dañado", "sano"]),
        ("latin-1", ["été", "blé"]),
        ("latin-1", ["maçã", "pêra"]),
        ("gbk", ["鸭蛋", "皮蛋"]),
        ("utf-8", ["gâté", "$x^$"]),
        ("utf-16", ["雄", "雌"]),
        ("utf-8", ["雄", "mâle"]),
    ],
)
def test_labels_keep_their_letters(read, encoding, names):
    content = CLEAN.replace("female", names[1]).replace("male", names[0]).encode(encoding)
    assert read(gzip.compress(content), "t.csv.gz").labels.tolist() == [*names, names[0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row or column"),
        (BODY, "no row or column"),
        ("id,a,b,c,d\n" + "".join(f"{n},.1,.5,.2,.3\n" for n in range(30)), "no row or column"),
        (HEADER, "no spectra"),
        (CLEAN.replace("0.375", "high"), 'line 3: "high" in column 741'),
        (CLEAN.replace("0.375", "[1]"), "line 3"),
        (CLEAN.replace("0.375", "true"), "line 3"),
        (CLEAN.replace("0.375", "1_0"), "line 3"),
        (CLEAN.replace("0.375,", ""), "line 3 has 6 cells"),
        (CLEAN.replace("0.375", "0,375"), "line 3 has 8 cells"),
        (CLEAN.replace("744", "741"), "more than once"),
        ('label,740,741,742,743\na,"1,200",980,"1,300",990\n', "may group thousands"),
        ("label;740;741;742;743\na;1.200;980;1.300;990\n", "may group thousands"),
        ("nm\ta\n740\t1,200\n741\t980\n742\t1\n743\t1\n", "may group thousands"),
        (CLEAN.replace("740,", "#N/A,"), 'column 3 has "#N/A" for its wavelength'),
        (CLEAN.replace("741,", ","), 'column 5 has "" for its wavelength'),
        (TURNED.replace("740,", ","), "line 3: .* has no wavelength"),
        (TURNED.replace("744,", "n/a,"), "line 7: .* has no wavelength"),
        ('740,741,742,743,note\n1,2,3,4,"big\n5,6,7,8,small\n', "line 2 opens a quotation mark"),
        ("label,740 nm,741 nm,742 cm-1,743 nm\na,1,2,3,4\n", "different units"),
        ("signal,740,741,742,743\nabsorbance,1,2,3,4\ncounts,1,2,3,4\n", "mixes absorbance, counts"),
        ("signal,740,741,742,743\nstrong,1,2,3,4\n", "signal column says strong"),
        ("nm,a\n740,1\n741,2\n742,3\n743,4\noops\n745,6\n", "line 6"),
        ("nm,a,b\n740,1,1\n741,2,1\n742,3,1\n743,4,1\n744,5\n", "line 6 has 2 cells"),
        (gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "t.csv" if isinstance(content, str) else "t.csv.gz")


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "#N/A", "null"])
def test_a_row_with_a_gap_is_kept_and_named(read, gap):
    spectra = read("title\n" + CLEAN.replace("0.375", gap))
    assert np.isnan(spectra.values).tolist() == [[value == 0.375 for value in row] for row in VALUES]
    assert spectra.name_rows(spectra.gaps) == "line 4"


def test_dead_bands_at_the_ends_are_trimmed_and_reported(read, caplog):
    content = "700,701,702,703,704,705,706,707\n0,,1,0,3,4,0,0\n0,,2,0,3,4,5,0\n"
    assert read(content).wavelengths.tolist() == [702, 703, 704, 705, 706]
    assert "trimmed 2 dead bands at the start and 1 at the end" in caplog.text
    assert len(read(content, trim=False).wavelengths) == 8
    assert len(read("700,701,702,703,704\n0,1,2,3,4\n").wavelengths) == 5  # one zero may be a measurement


def test_other_columns_are_never_bands(read):
    spectra = read(",T1,sex,740,741,742,743\ns1,20,m,1,2,3,4\ns2,21,f,5,6,7,8\n", label="SEX")
    assert spectra.values.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
    assert spectra.labels.tolist() == ["m", "f"]
    assert {name: list(cells) for name, cells in spectra.metadata.items()} == {
        "column 1": ["s1", "s2"],
        "T1": ["20", "21"],
    }


@pytest.mark.parametrize("first", [1, 1001])
@pytest.mark.parametrize("turned", [False, True])
def test_numbered_samples_are_not_taken_for_the_axis(read, first, turned):
    axis = np.arange(900, 960, 5)
    values = np.sin(axis / 50) + np.random.default_rng(0).random((8, 1))
    rows = [["", *axis], *([first + number, *row] for number, row in enumerate(values))]
    spectra = read(text_of(zip(*rows, strict=True) if turned else rows))
    assert (spectra.wavelengths.tolist(), spectra.values.tolist()) == (axis.tolist(), values.tolist())


def test_an_end_band_that_lost_its_header_is_reported(read):
    assert read(CLEAN.replace("740,", ",")).notes == ('took column 3, headed "", as metadata and not as a band',)


def test_a_position_that_rises_is_not_the_axis(read):
    assert read(
        "x,label,740,741,742,743\n" + "".join(f"{x},a,1,2,3,4\n" for x in range(100, 600, 100))
    ).values.shape == (5, 4)


def test_three_decimals_between_semicolons_are_decimals(read):
    assert read("850;852;854;856\n3,480;3,476;3,472;3\n").values.tolist() == [[3.48, 3.476, 3.472, 3]]


def test_the_axis_unit_comes_from_the_file_or_the_option(read):
    assert read(with_header("{} cm-1".format)).unit == read(CLEAN, unit="cm-1").unit == "cm-1"
    with pytest.raises(InputError, match="axis in nm"):
        read(with_header("{}nm".format), unit="cm-1")


def test_limits_refuse(read, monkeypatch):
    with pytest.raises(InputError, match="line of over"):
        read(gzip.compress(b"1" * 2 * delimited.MAX_LINE_CHARACTERS), "t.csv.gz")
    monkeypatch.setattr(delimited, "MAX_EMPTY_CHARACTERS", 5000)
    with pytest.raises(InputError, match="empty lines"):
        read(gzip.compress(CLEAN.encode() + b"\n" * 200_000), "t.csv.gz")
    monkeypatch.setattr(merge, "MAX_VALUES", 14)
    with pytest.raises(InputError, match="over 14 values"):
        read(CLEAN)


def test_parts_take_memory_that_does_not_grow(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_ENCODING_BYTES", 1000)

    def peak(rows):
        (tmp_path / "t.csv").write_text(HEADER + "\n" + BODY * rows)
        tracemalloc.start()
        assert sum(map(len, read_parts(tmp_path / "t.csv"))) == 3 * rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(12_000) < 1.2 * peak(4000)


NAMES = st.text(st.sampled_from("ab雄é,;\t\"'=+-@1 \n"), min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(max_examples=80)
@given(st.data(), st.sampled_from(["t.csv", "t.tsv", "t.csv.gz"]), st.integers(1, 6))
def test_what_is_written_reads_back_exactly(tmp_path, data, name, count):
    def column(cells):
        return data.draw(st.lists(cells, min_size=count, max_size=count))

    values, notes = column(st.lists(st.floats(), min_size=5, max_size=5)), column(NAMES)
    written = Spectra(values, AXIS, ["x"] * count, metadata={"note": np.array(notes, object)})
    write_table(written, tmp_path / name)
    found = read_spectra(tmp_path / name, trim=False)
    np.testing.assert_array_equal(found.values, written.values)
    assert (found.metadata["note"].tolist(), found.groups) == (notes, None)


def test_the_encoding_holds_wherever_its_sample_ends(read, monkeypatch):
    for size in range(100, 130):
        monkeypatch.setattr(delimited, "_ENCODING_BYTES", size)
        assert read(CLEAN.replace("male", "雄蛹")).labels[0] == "雄蛹"
