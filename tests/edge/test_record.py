"""Lots, late labels, and what the journal can say afterwards."""

import csv
import json
from collections import Counter

import numpy as np
import pytest

from helpers import eventually
from spectrasort import InputError
from spectrasort.journal import checks, labels, lots, review
from spectrasort.journal.database import changing, open_for_writing, reading
from spectrasort.journal.items import Selection
from spectrasort.simulation.rig import Conditions

LOT = '=HYPERLINK("x") 一号'


def as_json(cli, *words):
    result = cli(*words, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_a_lots_items_are_found_by_lane_and_position_labelled_and_evaluated(start, cli, tmp_path):
    line = start(lanes={"male": {"audit": 0.3}}, simulation={"rate": 30})
    line.sorts(3)
    assert cli("lot", "begin", LOT, line.file).status == 0
    assert "already" in cli("lot", "begin", LOT.lower(), line.file).err
    line.sorts(50)
    assert json.loads(cli("lot", "end", line.file, "--json").out) == {"lot": None, "ended": LOT}
    line.sorts(3)
    line.stop()

    cli("journal", "export", line.file, "--lot", LOT, "-o", tmp_path / "lot.csv")
    rows = list(csv.DictReader((tmp_path / "lot.csv").read_text().splitlines()))
    fates = [fate for fate in line.fates() if int(rows[0]["item"]) <= fate.record["id"] <= int(rows[-1]["item"])]
    assert {row["lot"] for row in rows} == {f"'{LOT}"}
    assert as_json(cli, "journal", "report", LOT, line.file)["lanes"] == Counter(fate.bin for fate in fates)
    modes = Counter(
        fate.record["mode"] for fate in fates if (fate.record["label"], fate.record["verdict"]) == ("male", "ok")
    )
    assert 0.1 < modes["audit"] / modes.total() < 0.5

    # The males are discarded. Someone opens what is in the other two bins, in the order in which it fell.
    with (tmp_path / "opened.csv").open("w", encoding="utf-16") as stream:
        writer = csv.writer(stream, delimiter=";")
        writer.writerows([["Opened on Monday"], ["Lot", "Lane", "Position", "Label"]])
        for lane in "female", "fallback":
            in_bin = [fate for fate in fates if fate.bin == lane]
            writer.writerows((LOT, lane.upper(), n, line.fed.labels[fate.row]) for n, fate in enumerate(in_bin, 1))
    assert cli("journal", "label", tmp_path / "opened.csv", line.file).status == 0
    for fate, row in zip(fates, rows, strict=True):
        shown = as_json(cli, "journal", "show", row["item"], line.file)
        assert shown["truth"] == (None if fate.bin == "male" else line.fed.labels[fate.row])
        assert (shown["position"], "audit" in shown["why"]) == (int(row["position"]), row["mode"] == "audit")
    assert as_json(cli, "journal", "evaluate", line.file)["ok_accuracy"]["value"] > 0.9
    for words in ("show", rows[0]["item"]), ("report", LOT), ("evaluate",):
        assert cli("journal", *words, line.file).out


def test_shadow_ejects_nothing_and_replay_changes_only_what_another_model_would(
    start, cli, model, model_file, tmp_path
):
    line = start(referenced=False)
    assert cli("shadow", "on", line.file).status == 0
    line.take_references()
    line.sorts(10)
    line.rig.conditions = Conditions(light=0.01)
    eventually(lambda: line.ask("status")["verdicts"].get("dark"))
    line.stop()
    assert {fate.bin for fate in line.fates()} == {"fallback"}
    same = as_json(cli, "journal", "replay", line.file, "--model", model_file)
    assert (same["items"] > 10, same["changes"]) == (True, [])
    strict = model.manifest.thresholds.model_copy(update={"confidence": 0.9999999})
    model.with_manifest(thresholds=strict).save(tmp_path / "strict.model")
    changes = as_json(cli, "journal", "replay", line.file, "--model", tmp_path / "strict.model")["changes"]
    assert [change["item"] for change in changes] == [
        fate.record["id"] for fate in line.fates() if fate.record["verdict"] == "ok"
    ]
    assert cli("journal", "export", line.file, "--since", "2999-01-01").out.count("\n") == 1


def test_a_step_drops_one_item_and_names_it(start, cli, tmp_path):
    line = start("indexed")
    line.sorts(1)
    items = [as_json(cli, "step", line.file) for _ in range(3)]
    assert [item["id"] for item in items] == [fate.record["id"] for fate in line.fates()[-3:]]
    (tmp_path / "labels.csv").write_text(f"item,label\n{items[0]['id']},male\n")
    assert cli("journal", "label", tmp_path / "labels.csv", line.file).status == 0
    assert as_json(cli, "journal", "show", items[0]["id"], line.file)["truth"] == "male"
    line.stop()
    with reading(line.config.state) as journal:
        changes = [text for (text,) in journal.execute("SELECT detail FROM events WHERE kind = 'change'")]
    assert [text.split()[2] for text in changes] == ["dark", "white", "step", "step", "step", "label"]


def test_a_check_sample_leaves_its_limits_when_the_light_changes(start, cli, cocoons):
    line = start(spectra=cocoons[:1], simulation={"shot_noise": True})
    charts = [line.ask("check", sample="tile") for _ in range(checks.BASELINE)]
    level = charts[-1]["measures"]["level"]
    values = [point["value"] for point in level["points"]]
    assert values == pytest.approx([cocoons.values[0].mean()] * 8, rel=0.01)
    assert level["high"] - level["centre"] == pytest.approx(3 * np.abs(np.diff(values)).mean() / 1.128, rel=1e-3)
    line.rig.conditions = line.rig.conditions.model_copy(update={"light": 0.95})
    result = cli("check", line.file, "--sample", "Tile")
    assert (result.status, "OUTSIDE" in result.out, "check" in line.ask("status")["alarms"]) == (1, True, True)


@pytest.fixture
def journal(tmp_path):
    """Fills a journal with one lot of items, each given as its lane, verdict and class."""

    def filled(items, gap_at=None):
        open_for_writing(tmp_path).close()
        with changing(tmp_path) as database:
            lots.change(database, "A", 1)
            database.executemany(
                "INSERT INTO items (run, time, detected_ns, mode, lane, verdict, label) "
                "VALUES (1, 0, 0, 'sort', ?, ?, ?)",
                items,
            )
            if gap_at:
                database.execute("INSERT INTO gaps VALUES (1, 0, ?, NULL, 'the run was cut off')", [gap_at])
        return reading(tmp_path)

    return filled


def test_an_audit_of_the_rejects_is_weighted_up_to_all_of_them(journal, tmp_path):
    """900 are kept, 9 of them wrongly. 300 are rejected, 60 of them wrongly, and a tenth of those is audited."""
    truths = ["infertile"] * 9 + ["Fertile"] * 891 + ["fertile"] * 6 + ["infertile"] * 24
    with journal([("setter", "ok", "fertile")] * 900 + [("bin", "ok", "infertile")] * 300):
        pass
    for count, unsampled in (900, {"infertile": 300}), (930, {}):
        with changing(tmp_path) as database:
            labels.attach(database, dict(enumerate(truths[:count], 1)), "late")
        with reading(tmp_path) as database:
            found = review.evaluate(database, Selection("a"))
        assert (found["unsampled"], bool(found["losses"])) == (unsampled, not unsampled)
    assert found["ok_accuracy"]["value"] == pytest.approx((891 + 240) / 1200)
    assert found["losses"]["fertile"]["value"] == pytest.approx(60 / 951)
    assert found["losses"]["fertile"]["high"] > 0.1, "six labels are thin evidence"


@pytest.mark.parametrize(
    ("text", "gap_at", "outcome"),
    [
        ("lot,lane,position,label\nA,end,1,x\nA,end,2.0,y", None, {1: "x", 3: "y"}),
        ("lot,lane,position,label\nA,end,3,x", None, "after position 1"),
        ("lot,lane,position,label\nA,end,3,x\nA,end,4,", None, {4: "x"}),
        ("lot,lane,position,label\nA,side,1,x", 2, "after position 0"),
        ("lot,lane,position,label\nA,end,5,x", None, "has 4 items"),
        ("lot,lane,position,label\nA,end,0,x", None, "not a whole number"),
        ("lot,lane,position,label\nB,end,1,x", None, 'no lot "b"'),
        ("lot,lane,position,label\nA,top,1,x", None, "Its lanes are"),
        ("item,label\n1,x\n1,y", None, "both"),
        ("item,label\n99,x", None, "no item 99"),
        ("position,label\n1,x", None, "needs rows"),
    ],
)
def test_a_label_is_attached_only_where_its_item_is_certain(journal, tmp_path, text, gap_at, outcome):
    items = [("end", "ok"), ("side", "ok"), ("end", "crowded"), ("end", "ok"), ("end", "ok"), ("side", "ok")]
    (path := tmp_path / "labels.csv").write_text(text)
    with journal([(*item, "a") for item in items], gap_at) as database:
        if isinstance(outcome, dict):
            assert labels.read_labels(database, path) == outcome
        else:
            with pytest.raises(InputError, match=outcome):
                labels.read_labels(database, path)
