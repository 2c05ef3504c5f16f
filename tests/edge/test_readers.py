"""Instruments' files, workbooks and arrays. Each input is written here, from its format's description."""

import contextlib
import io
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spectrasort import InputError, read_spectra
from spectrasort.spectra import formats

AXIS, VALUES = [500.0, 501.0, 502.0, 503.0, 504.0], [12.5, 13.25, -1.5, 14.0, 40.75]
MATRIX = np.array([VALUES, VALUES[::-1], [1, 5, 2, 4, 3]])


@pytest.fixture
def read(tmp_path):
    def read(content, name, part=""):
        (tmp_path / name).write_bytes(content.encode("latin-1") if isinstance(content, str) else content)
        return read_spectra(tmp_path / (name + part))

    return read


def rows(form):
    return "".join(form.format(x=x, y=y) + "\r\n" for x, y in zip(AXIS, VALUES, strict=True))


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def procspec():
    def doubles(numbers):
        return "".join(f"<double>{number}</double>" for number in numbers)

    def step(pixels, kind):
        axis = '<processedWavelengths reference="../../../source/spectrum/channelWavelengths"/>'
        return (
            f'<step>{pixels}{axis}<xUnits class="a.WavelengthDescriptor"/><yUnits class="a.{kind}Descriptor"/></step>'
        )

    steps = [
        step('<processedPixels reference="../../../source/spectrum/pixelValues"/>', "CountsIntensity"),
        step(f"<processedPixels>{doubles(VALUES)}</processedPixels>", "ReflectionIntensity"),
        step('<processedPixels reference="../../step[2]/processedPixels"/>', "ReflectionIntensity"),
    ]
    raw = f"<pixelValues>{doubles([9] * 5)}</pixelValues><channelWavelengths>{doubles(AXIS)}</channelWavelengths>"
    xml = f"<p><source><spectrum>{raw}<sign>\x80\x01</sign></spectrum></source>"
    xml += f"<certificates>{''.join(steps)}</certificates></p>"
    return zipped({"ps_1.xml": xml.encode("latin-1"), "OOIVersion.txt": "1"})


def jcamp(data, title="egg", count=5, more=""):
    return (
        f"##TITLE= {title}\n##JCAMP-DX=4.24 $$ a remark\n##XUNITS=NANOMETERS\n##Y_UNITS=ABSORBANCE\n##FIRSTX=500\n"
        f"##LASTX=504\n##NPOINTS={count}\n{more}{data}\n##END=\n"
    )


def spc(matrix, order="<", exponent=-128, short=False, listed=False, own=False, count=5):
    flags = short | 4 * (len(matrix) > 1) | 0x40 * own | 0x80 * (listed or own)
    version, axis = 0x4B + (order == ">"), np.array(AXIS, order + "f4").tobytes()
    content = struct.pack(order + "BBBbIddIBB", flags, version, 0, exponent, count, 500, 504, len(matrix), 3, 2)
    content = content.ljust(512, b"\0") + axis * listed
    for values in np.array(matrix):
        whole = values if exponent == -128 else values * 2 ** ((16 if short else 32) - exponent)
        kind = "f4" if exponent == -128 else "i2" if short else "i4"
        content += struct.pack(order + "Bb14xI12x", 0, exponent, 5) + axis * own + whole.astype(order + kind).tobytes()
    return content


def old_spc():
    words = [struct.pack("<hH", *divmod(int(value * 2**24), 65536)) for value in VALUES]
    return struct.pack("<BBhfffBB", 0, 0x4D, 8, 5, 500, 504, 3, 2).ljust(256, b"\0") + b"".join(words)


OCEAN = "Data from egg.txt Node\n\rUser: x\nNumber of Pixels in Spectrum: {}\n>>>>>Begin Spectral Data<<<<<\n"
AVANTES = "Integration time: 9,00 ms\r\nspectrometer name: 08U1" + "\0" * 50 + "\r\n"
PACKED = "##YFACTOR=0.25\n##XYDATA=(X++(Y..Y))\n"
ONE = {
    "view.txt": (OCEAN.format(3) + rows("{x:.3E}\t{y}"), None),
    "suite.txt": (
        "Fichero\n++++\nEspectrómetros: J\n>>>>> Comienza<<<<<\n" + rows("{x}\t{y}").replace(".", ",") + ">>>>> Fin",
        None,
    ),
    "a.jaz": (
        OCEAN.format(5) + "W\tD\tR\tS\tP\n" + rows("{x}\t600\t700\t800\t{y}") + ">>>>>End\n" + rows("{x}\t1"),
        None,
    ),
    "raw.jaz": (OCEAN.format(5) + "W\tD\tS\n" + rows("{x}\t600\t{y}"), "counts"),
    "a.ttt": (
        AVANTES
        + "Wave ;Dark ;Ref ;Sample ;Transmittance\n[nm];[counts];[counts];[counts];[%]\n\n"
        + rows("{x};1;2;3;{y}").replace(".", ","),
        "transmittance",
    ),
    "avantes.txt": (
        AVANTES
        + "Wave ;Sample ;Dark ;Reference;Absorbance\n[nm];[counts];[counts];[counts];[A.U]\n"
        + rows(" {x};  3;1;2;{y}"),
        "absorbance",
    ),
    "scope.txt": (AVANTES + "Wave;Sample;Dark;Reference;Scope\n" + rows("{x};3;1;2;{y}"), "counts"),
    "excel.csv": (
        "Mode/Unit-->,Absorbance[A.U.]\nInt.time[ms]-->,100\nWavelength[nm],14U1\n" + rows("{x},{y}"),
        "absorbance",
    ),
    "a.trt": (AVANTES + "Wave ;Scope\n[nm] ;[counts]\n" + rows("{x};{y}"), "counts"),
    "scan.csv": (
        "Start Wavelength (nm):,500,,,,\nGain:,32,,,,\n,,,,,\n"
        "Wavelength (nm),Absorbance (AU),Reference Signal (unitless),Sample Signal (unitless)\n"
        + rows("{x},{y},900,1000"),
        "absorbance",
    ),
    "pixels.csv": ("Pixel,Wavelength,Processed,Raw,Dark\n" + rows("{x:.0f},{x},{y},7,1"), None),
    "bare.dpt": (rows("{x} {y}"), None),
    "a.ProcSpec": (procspec(), "reflectance"),
    "pairs.jdx": (jcamp("##XYPOINTS=(XY..XY)\n" + rows("{x},{y};")), "absorbance"),
    "commas.jdx": (
        "##TITLE=all\n##DATA TYPE=LINK\n"
        + jcamp("##XYPOINTS=(XY..XY)\n" + rows("{x},1"), "X: DARK SPECTRUM")
        + jcamp("##XYPOINTS=(XY..XY)\n" + rows("{x}, {y}").replace(".", ",")).replace("X=500", "X=500,0"),
        "absorbance",
    ),
    "plain.jdx": (jcamp(PACKED + "500 5.0E1 53 -6\n503 56 1.63e+02"), "absorbance"),
    "packed.dx": (jcamp(PACKED + "500+50+53-6\n503+56+163"), "absorbance"),
    "squeezed.jdx": (jcamp(PACKED + "500E0E3f\n503E6A63"), "absorbance"),
    "differences.txt": (jcamp(PACKED + "500E0Ln9\n502fO2J07\n504A63"), "absorbance"),
    "float.spc": (spc([VALUES]), "absorbance"),
    "whole.spc": (spc([VALUES], exponent=8), "absorbance"),
    "short.SPC": (spc([VALUES], exponent=8, short=True), "absorbance"),
    "big-endian.spc": (spc([VALUES], ">", listed=True), "absorbance"),
    "old.spc": (old_spc(), "absorbance"),
}


@pytest.mark.parametrize("name", ONE)
def test_an_instruments_file_gives_its_result_and_signal(read, name):
    spectra = read(ONE[name][0], name)
    assert (spectra.wavelengths.tolist(), spectra.values.tolist(), spectra.signal) == (AXIS, [VALUES], ONE[name][1])
    assert spectra.unit == "nm"


def test_jcamp_repeats_values_and_differences(read):
    spectra = read(jcamp("##XYDATA=(X++(Y..Y))\n500AUJV%T\n508EjT\n510C", count=11), "a.jdx")
    assert spectra.values.tolist() == [[1, 1, 1, 2, 3, 4, 5, 5, 5, 4, 3]]


@pytest.mark.parametrize("options", [{}, {"exponent": 9}, {"own": True}])
def test_spc_with_many_spectra(read, options):
    assert read(spc(MATRIX, **options), "a.spc").values.tolist() == MATRIX.tolist()


def test_an_oceanview_series_has_a_spectrum_a_row(read):
    lines = [["", "", *AXIS], *([f"2024-01-01 10:00:0{n}", 1704 + n, *row] for n, row in enumerate(MATRIX))]
    preamble = "XAxis mode: Wavenumbers\n" + OCEAN.format(5)
    spectra = read(preamble + "".join("\t".join(map(str, line)) + "\n" for line in lines), "a.txt")
    assert (spectra.values.tolist(), spectra.unit) == (MATRIX.tolist(), "cm-1")


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


ARRAYS = {
    "named.npz": saved(np.savez, X=MATRIX, wavelengths=AXIS, y=["a", "b", "a"]),
    "turned.npz": saved(np.savez_compressed, data=MATRIX.T, w=AXIS),
    "row.npy": saved(np.save, np.vstack([AXIS, MATRIX])),
    "column.npy": saved(np.save, np.vstack([AXIS, MATRIX]).T),
    "records.npy": saved(np.save, np.rec.fromarrays([["a", "b", "a"], *MATRIX.T], names=["label", *map(str, AXIS)])),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_numpy(read, name):
    spectra = read(ARRAYS[name], name)
    assert (spectra.wavelengths.tolist(), spectra.values.tolist()) == (AXIS, MATRIX.tolist())
    assert (spectra.labels is not None and spectra.labels.tolist() == ["a", "b", "a"]) == (
        name in ("named.npz", "records.npy")
    )


def workbook(sheets, merged=None):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    if merged:
        sheet.merge_cells(merged)
    return saved(book.save)


def test_a_workbook_gives_the_sheet_that_has_spectra(read):
    lines = [["March"], [], ["label", "group", *AXIS], *(["a", 7, *row] for row in MATRIX.tolist())]
    lines[4][3] = str(lines[4][3]).replace(".", ",")
    spectra = read(workbook({"about": [["Measured by", "us"]], "data": lines}, "A4:A6"), "a.xlsx")
    assert spectra.values.tolist() == MATRIX.tolist()
    assert (spectra.labels.tolist(), spectra.groups.tolist(), spectra.name_rows(np.arange(3) == 0)) == (
        ["a"] * 3,
        ["7"] * 3,
        "row 4",
    )


def test_several_sheets_of_spectra_need_a_choice(read):
    turned = [["nm", "s1", "s2"], *zip(AXIS, *MATRIX[1:].tolist(), strict=True)]
    content = workbook({"male": [AXIS, VALUES], "female": turned})
    with pytest.raises(InputError, match="sheets male, female"):
        read(content, "a.xlsx")
    assert read(content, "a.xlsx", ":Female").values.tolist() == MATRIX[1:].tolist()
    assert read(content, "a.xlsx", ":all").metadata["sheet"].tolist() == ["male", "female", "female"]


REFUSED = {
    "view.txt": (OCEAN.format(2048) + rows("{x}\t{y}"), "claims 2048 wavelengths"),
    "short.jdx": (jcamp(PACKED + "500 1 2 3 4 5", count=10**9), "claims 1000000000 points"),
    "check.jdx": (jcamp(PACKED + "500E0Ln9\n502IO2J07"), "check value"),
    "repeat.jdx": (jcamp(PACKED + "500As99999999999"), "the limit"),
    "hertz.jdx": (jcamp(PACKED + "500 1 2 3 4 5").replace("NANOMETERS", "HZ"), "axis in HZ"),
    "peaks.jdx": (jcamp("##PEAK TABLE=(XY..XY)\n1,2"), "Peak tables"),
    "huge.spc": (spc([VALUES], count=2**32 - 1), "claims"),
    "other.spc": (b"\xd0\xcf" * 400, "not a Galactic"),
    "huge.npy": (ARRAYS["row.npy"].replace(b"(4, 5), }       ", b"(4, 50000000), }"), "claims"),
    "pickle.npz": (saved(np.savez, X=np.array([{}])), "unsafe"),
    "bare.npy": (saved(np.save, MATRIX), "no wavelengths"),
    "far.xlsx": (zipped({"xl/worksheets/sheet1.xml": '<dimension ref="A1:XFD1048576"/>'}), "XFD1048576"),
    "text.xlsx": ("a,b", "as a workbook"),
    "entities.procspec": (zipped({"ps_1.xml": "<!DOCTYPE a []><a/>"}), "entities"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(read, name):
    with pytest.raises(InputError, match=REFUSED[name][1]):
        read(REFUSED[name][0], name)


def test_an_archive_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 1 << 20)
    for name in ("a.npz", "a.xlsx"):
        with pytest.raises(InputError, match="1 MiB once unpacked"):
            read(zipped({"a": bytes(2 << 20)}), name)


SAMPLES = {name: content for name, (content, _) in ONE.items()} | ARRAYS


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=600)
@given(st.sampled_from(list(SAMPLES)), st.floats(0, 1), st.integers(0, 2000), st.binary(max_size=3))
@example(name="records.npy", where=0.6015625, removed=0, added=b"\x11")
def test_a_damaged_file_never_gives_a_traceback(read, name, where, removed, added):
    content = SAMPLES[name].encode("latin-1") if isinstance(SAMPLES[name], str) else SAMPLES[name]
    at = int(where * len(content))
    with contextlib.suppress(InputError):
        spectra = read(content[:at] + added + content[at + (removed if removed % 3 == 0 else len(added)) :], name)
        assert (np.diff(spectra.wavelengths) > 0).all()


def test_matlab_without_its_extra_gives_the_install_line(read, monkeypatch):
    monkeypatch.setattr("spectrasort.extras.has_extra", lambda extra: False)
    with pytest.raises(InputError, match=r"pip install '.\[matlab\]'"):
        read("MATLAB", "a.mat")


def test_reading_a_table_loads_no_large_library(table):
    code = f"import sys, spectrasort; spectrasort.read_spectra({str(table)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "simdjson" in loaded
    assert not {"scipy", "pandas", "h5py", "python_calamine", "matplotlib"} & set(loaded)
