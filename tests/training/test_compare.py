import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

from helpers import write_table
from spectrasort.errors import InputError
from spectrasort.model.manifest import Share
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.spectra.merge import merge
from spectrasort.spectra.spectra import Spectra
from spectrasort_training import Recipe, load_recipe, train
from spectrasort_training.comparison import Plan, compare, load_grid, load_methods
from spectrasort_training.comparison.grid import GRIDS, Method, within
from spectrasort_training.dataset import labelled_rows

LDA = Method(model={"name": "lda", "shrinkage": [1e-3]})
BAYES = Method(model={"name": "naive-bayes"})
NEAREST = Method(model={"name": "knn", "neighbours": [1]})


@pytest.fixture(scope="module")
def study(cocoons):
    return compare(cocoons, {"bayes": BAYES, "lda": LDA}, Plan())


def noise(count, seed=0):
    random = np.random.default_rng(seed)
    return Spectra(1 + random.random((count, 40)), np.arange(900, 940), np.resize(["a", "b"], count))


def test_scores_are_scikit_learns_on_the_same_folds(cocoons, study):
    rows, predicted = study.rows, np.empty(len(cocoons), int)
    for test in Plan().tests(rows):
        predicted[test] = (
            GaussianNB(priors=[0.5, 0.5]).fit(rows.values[~test], rows.truth[~test]).predict(rows.values[test])
        )
    assert [result.name for result in study.results] == ["lda", "bayes"]
    scores = study.results[1].scores
    assert scores.confusion == metrics.confusion_matrix(rows.truth, predicted).tolist()
    assert scores.balanced_accuracy.value == pytest.approx(metrics.balanced_accuracy_score(rows.truth, predicted))
    assert scores.kappa == pytest.approx(metrics.cohen_kappa_score(rows.truth, predicted))


def test_the_estimate_is_the_one_that_train_gives(cocoons, study):
    assert train(cocoons, Recipe(**LDA.model_dump())).manifest.validation == study.best.scores


def test_the_gap_is_a_paired_t_interval():
    study = compare(noise(100), {"bayes": BAYES, "lda": LDA}, Plan())
    best, other = (result.predicted == study.rows.truth for result in study.results)
    assert study.gap(study.results[1])[1:] == pytest.approx(ttest_rel(other * 1.0, best * 1.0).confidence_interval())


def test_purity_and_yield_are_those_of_the_sorter(study):
    scores, threshold = study.best.scores, np.array([study.confidence])
    assert study.purity_and_yield(study.best, threshold) == pytest.approx(
        (scores.ok_accuracy.value, scores.verdicts["ok"] / scores.rows)
    )
    lane = np.array([(decision.label, decision.verdict) == ("male", "ok") for decision in study.best.decisions])
    assert study.purity_and_yield(study.best, threshold, lane=1) == pytest.approx(
        (metrics.precision_score(study.rows.truth, lane), metrics.recall_score(study.rows.truth, lane))
    )


@pytest.mark.parametrize("plan", [Plan(repeats=2), Plan("random", repeats=3), Plan("kennard-stone"), Plan("spxy")])
def test_rounded_duplicates_never_cross_a_split(plan):
    once = noise(120)
    twice = merge([once, replace(once, values=once.values.round(3))], "both")
    study = compare(twice, {"nearest": NEAREST}, plan)
    assert all((test[:120] == test[120:]).all() for test in plan.tests(study.rows))
    assert study.best.scores.accuracy.value < 0.7
    assert "rows 121, 122" in study.cautions[0]


def test_duplicates_with_different_labels_are_named(cocoons):
    copy = replace(cocoons[4:5], labels=["male" if cocoons.labels[4] == "female" else "female"])
    cautions = compare(merge([cocoons, copy], "both"), {"bayes": BAYES}, Plan()).cautions
    assert "different labels on rows 5, 201" in cautions[1]


def test_selecting_bands_from_noise_is_no_better_than_guessing():
    spectra = replace(noise(60), values=np.random.default_rng(1).random((60, 600)), wavelengths=np.arange(600) + 400)
    study = compare(spectra, {"cars": Method(steps=[{"step": "cars", "runs": 10}], model=LDA.model)}, Plan())
    assert "No method can be told from guessing" in study.cautions[0]
    assert len({bands.tobytes() for bands in study.best.selected}) == 5
    assert study.suspects == []


def test_the_luckiest_of_many_methods_must_clear_a_higher_bar(study):
    lucky = study.best.scores.model_copy(update={"balanced_accuracy": Share(value=0.58, low=0.51, high=0.65)})
    alone = replace(study, results=[replace(study.best, scores=lucky)])
    assert alone.beats_chance
    assert not replace(alone, results=alone.results * 20).beats_chance


def test_swapped_labels_are_the_clearest_suspects():
    spectra, swapped = noise(200), [7, 50, 121]
    spectra.values[spectra.labels == "a", 10:20] += 0.6
    spectra.labels[swapped] = ["a", "b", "a"]
    suspects = compare(spectra, {"lda": LDA, "bayes": BAYES}, Plan()).suspects
    assert sorted((suspect.row, suspect.methods_agreeing) for suspect in suspects) == [(row, 2) for row in swapped]


@pytest.mark.parametrize("name", ["knn", "naive-bayes", "forest"])
def test_a_baseline_learns_a_rare_class_but_cannot_be_trained_for_the_line(name):
    spectra = replace(noise(120), labels=np.resize([*"aaaaa", "rare"], 120))
    spectra.values[spectra.labels == "rare", 10:20] += 0.8
    assert compare(spectra, load_methods([name]), Plan("random")).best.scores.classes["rare"].recall >= 0.8
    with pytest.raises(InputError):
        load_recipe(name)


def test_jobs_change_no_score(cli, table):
    words = "compare", table, "--recipe", "naive-bayes,cocoon-cnn", "--epochs", 2, "--split", "random", "--repeats", 2
    alone, together = (json.loads(cli(*words, "--json", "--jobs", jobs).out) for jobs in (1, 2))
    for method in alone["methods"] + together["methods"]:
        assert method.pop("predict_us") > 0 < method.pop("fit_s")
    assert alone == together
    assert len(alone["methods"]) == 2


def test_a_method_that_does_not_suit_the_table_leaves_the_others(cli, table, tmp_path):
    (recipe := tmp_path / "visible, narrow.toml").write_text('steps=[{step="crop", high=700}]\nmodel.name="knn"')
    result = cli("compare", table, "--recipe", recipe, "--model", "naive-bayes", "--json")
    found = json.loads(result.out)
    assert (found["best"], list(found["failures"])) == ("naive-bayes", [str(recipe)])
    alone = cli("compare", table, "--recipe", recipe)
    assert alone.status == 2
    assert "crop" in alone.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--recipe", "knm"], "knn"),
        (["--grid", "eggs"], "cocoon"),
        (["--signal", "absorbance"], "holds transmittance"),
        (["--jobs", "0"], "--jobs"),
        (["--test-share", "0.3"], "--split"),
        (["--split", "spxy", "--test-share", "30"], "between 0 and 1"),
        (["--split", "random", "--test-share", "0.01"], "single group"),
        (["--order", "days"], "days"),
        (["-o", "nowhere/report.html"], "does not exist"),
    ],
)
def test_bad_options_are_refused_with_the_cause(cli, table, words, cause):
    result = cli("compare", table, *words)
    assert result.status == 2
    assert cause in result.err


def test_the_papers_grids_hold_their_methods():
    grids = {path.stem: load_grid(path.stem)[1] for path in GRIDS.glob("*.toml")}
    counts = {"cocoon": 5, "cae": 2 * (2 + 4 * 3), "dwt": (5 * 6 + 2) * 4, "seed": 2 * 6, "cos": 4, "cos-1d": 8 * 2 * 2}
    assert {name: len(grids[name]) for name in counts} == counts
    for grid, name, recipe in [
        ("cocoon", "cocoon-cnn", "cocoon-published"),
        ("cae", "augment + cae-cnn", "cae-published"),
        ("dwt", "dwt coif1 2 + dwt-cnn", "dwt-published"),
        ("dwt", "dwt coif1 2 + mlp", "mlp-published"),
        ("seed", "seed-cnn", "seed-published"),
        ("cos", "synchronous + resnet20-se", "cos-published"),
    ]:
        assert grids[grid][name].model_dump() == load_recipe(recipe).model_dump()


def test_a_grid_runs_by_name(cli, tmp_path):
    table = write_table(simulated_cocoons(100, bands=60), tmp_path / "cocoons.csv")
    found = json.loads(cli("compare", table, "--grid", "cocoon", "--repeats", 1, "--epochs", 2, "--json").out)
    assert (found["split"], found["test_share"], found["failures"]) == ("random", 0.4, {})
    assert {method["name"] for method in found["methods"]} == set(load_grid("cocoon")[1])


def test_a_grids_crop_applies_only_to_a_table_of_its_range():
    method = load_grid("seed")[1]["pls-da"]
    assert within(method, np.linspace(900, 1700, 50)) == method
    assert [step.step for step in within(method, np.linspace(740, 1070, 50)).steps] == ["savgol"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "makes 0 methods"),
        ('[[block]]\nmodels=[{name="knn"}, {name="knn", neighbours=[1]}]', "title"),
        ('[[block]]\nmodels=[{name="knn", k=1}]', "unknown key"),
        ('[[block]]\nmodels=[{like="nothing"}]', "no model or recipe nothing"),
        ('[[block]]\nmodels=[{name="knn"}]\nsteps=[{step="snv", optional="no"}]', "true or false"),
        ('[[block]]\nmodels=[{name="knn"}]\nsteps=[' + '{step="dwt", level=[1,2,3,4,5,6]},' * 20 + "]", "from 1 to"),
    ],
)
def test_a_bad_grid_is_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "grid.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_grid(path)


def test_each_round_of_folds_tests_every_row_once(cocoons):
    rows = labelled_rows(cocoons)[1]
    tests = Plan(repeats=3).tests(rows)
    assert (np.sum(tests, axis=0) == 3).all()
    assert not any(set(rows.groups[test]) & set(rows.groups[~test]) for test in tests)
