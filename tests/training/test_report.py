import base64
import json
from collections import defaultdict
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from helpers import write_table
from spectrasort.spectra.spectra import Spectra
from spectrasort_training import Recipe, load_recipe, train
from spectrasort_training.comparison.grid import with_epochs
from spectrasort_training.report import explain
from spectrasort_training.rows import Job, Rows

NAMES = {"female": "雌蛹 $x^$", "male": '_<script>alert("{{ 7 * 7 }}")</script>'}


class Page(HTMLParser):
    """The text and the pictures of each section."""

    def __init__(self, path):
        super().__init__()
        self.section, self.tags, self.addresses = "top", set(), []
        self.text, self.pictures = defaultdict(str), defaultdict(list)
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.addresses += [attributes[key] for key in ("src", "href") if key in attributes]
        if tag == "section":
            self.section = attributes["id"]
        if tag == "img":
            self.pictures[self.section].append(
                ElementTree.fromstring(base64.b64decode(attributes["src"].split(",")[1]))
            )

    def handle_data(self, data):
        self.text[self.section] += data


def planted(count=150, bands=128):
    """Each of three classes has a peak of its own, in noise."""
    axis, truth, centres = np.linspace(900, 1700, bands), np.arange(count) % 3, np.array([1020, 1330, 1590])
    values = np.exp(-(((axis - centres[truth, None]) / 20) ** 2)) + np.random.default_rng(0).normal(
        0, 0.2, (count, bands)
    )
    return Rows(values, axis, truth, np.arange(count), 3), centres


def test_compare_writes_one_page_with_every_part_and_names_as_text(cli, cocoons, tmp_path):
    labels = [NAMES[label] for label in cocoons.labels]
    labels[:4] = [next(name for name in NAMES.values() if name != label) for label in labels[:4]]
    spectra = replace(cocoons, labels=labels, groups=[str(row // 20) for row in range(200)])
    table, report = write_table(spectra, tmp_path / "<b>茧.csv"), tmp_path / "report.html"
    (recipe := tmp_path / "<u>.toml").write_text('steps=[{step="snv"}, {step="spa", most=4}]\nmodel.name="lda"')
    words = "--recipe", recipe, "--recipe", "cocoon-cnn", "--epochs", 8, "--order", "group"
    found = json.loads(cli("compare", table, "-o", report, *words, "--json").out)
    page = Page(report)

    assert {"spectra", "purity", "stages", "bands", "grad-cam", "training", "correlation"} == set(page.pictures)
    assert all(address.startswith(("data:image/svg+xml", "#")) for address in page.addresses)
    assert not page.tags & {"script", "u", "link"}
    assert "<b>茧.csv" in page.text["top"]
    for section in "spectra", "confusion", "purity", "stages", "grad-cam", "suspects":
        assert all(name in page.text[section] for name in NAMES.values()), section
    for method in found["methods"]:
        balanced = {key: f"{100 * value:.1f}" for key, value in method["balanced_accuracy"].items()}
        assert "{name}{value} ({low}–{high})".format(name=method["name"], **balanced) in page.text["scores"]
    assert all(suspect["place"] in page.text["suspects"] for suspect in found["suspects"])


def test_evaluate_writes_the_page_for_a_saved_model(cli, cocoons, tmp_path):
    recipe = Recipe(
        steps=[{"step": "snv"}, {"step": "loadings"}], model=with_epochs(load_recipe("cocoon-cnn").model, 2)
    )
    train(cocoons[:140], recipe).save(path := tmp_path / "cocoons.model")
    table, report = write_table(cocoons[130:], tmp_path / "new.csv"), tmp_path / "report.html"
    scores = json.loads(cli("evaluate", path, table, "-o", report, "--json").out)
    page = Page(report)
    assert {"spectra", "purity", "stages", "bands", "training"} <= set(page.pictures)
    assert f"{100 * scores['balanced_accuracy']['value']:.1f}\xa0%" in page.text["top"]
    assert "duplicates of spectra that trained this model: lines 2, 3" in page.text["top"]


def test_a_few_rows_of_one_class_with_a_gap_and_a_dark_one_make_a_page(cli, model_file, cocoons, tmp_path):
    few = cocoons[np.flatnonzero(cocoons.labels == "male")[:3]]
    few.values[0, 40], few.values[1] = np.nan, 0
    table = write_table(Spectra(few.values, few.wavelengths, few.labels), tmp_path / "few.csv")
    assert cli("evaluate", model_file, table, "-o", tmp_path / "report.html").status == 0
    text = Page(tmp_path / "report.html").text
    assert "1 dark" in text["validation"]
    assert "nan" not in " ".join(text.values()).lower().split()


def test_a_report_never_replaces_its_input(cli, model_file, table):
    for words in ("evaluate", model_file, table), ("compare", table):
        assert "also an input" in cli(*words, "-o", table).err


@pytest.mark.parametrize(
    ("model", "steps", "reach_nm"),
    [
        ({"name": "cocoon-cnn"}, [], 200),
        ({"name": "seed-cnn"}, [{"step": "crop", "low": 960}], 60),
        ({"name": "dwt-cnn"}, [{"step": "dwt", "level": 1}], 320),  # folding makes neighbours of bands 100 nm apart
        ({"name": "lda"}, [{"step": "pca"}], 20),
    ],
)
def test_attention_lies_on_the_peaks_that_tell_the_classes_apart(model, steps, reach_nm):
    rows, centres = planted()
    graph = with_epochs(Recipe(steps=steps, model=model), 15).fit(rows, None, Job()).graph
    found = explain.attention(graph, rows)
    assert found.convolutional == (model["name"] != "lda")
    peaks = [np.average(found.axis, weights=found.weights[number] ** 4) for number in range(3)]
    assert np.abs(peaks - centres).max() < reach_nm
    assert peaks == sorted(peaks)


def test_positions_are_traced_back_through_stride_and_padding():
    x = torch.randn(1, 20, generator=torch.Generator().manual_seed(0), requires_grad=True)
    maps = torch.nn.Conv2d(1, 3, (1, 4), (1, 4), (0, 2))(x[:, None, None])
    cam = torch.arange(6.0).view(1, 1, 1, 6)
    assert explain._onto_columns(cam, maps, x) == pytest.approx(np.repeat(range(6), 4)[2:-2], abs=1e-4)


def test_stages_include_the_encoder_and_the_residual_blocks():
    rows = planted()[0]
    steps = [{"step": "snv"}, {"step": "augment"}, {"step": "crop", "high": 1650}]
    graph = with_epochs(Recipe(steps=steps, model={"name": "cae-cnn"}), 1).fit(rows, None, Job()).graph
    outputs = explain.stage_outputs(graph, rows.values)
    assert list(outputs) == ["input", "step 1, snv", "step 3, crop", "encoder output", "residual output"]
    assert outputs["encoder output"].shape == (150, 25)
