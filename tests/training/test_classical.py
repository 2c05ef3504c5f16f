import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from spectrasort.model.thresholds import softmax
from spectrasort_training.families.linear import Lda, Logistic, PlsDa
from spectrasort_training.families.svm import Svm
from spectrasort_training.rows import Job, Rows, apply

FAMILIES = [PlsDa, Lda, Logistic, Svm]


def blobs(counts=(40, 40, 40), columns=8, seed=0):
    fixed, truth = np.random.default_rng(0), np.arange(len(counts)).repeat(counts)
    centres, mixing = fixed.normal(size=(len(counts), columns)), fixed.normal(size=(columns, columns))
    values = (0.7 * centres[truth] + np.random.default_rng(seed + 1).normal(size=(len(truth), columns))) @ mixing
    return Rows(values, np.arange(columns, dtype=float), truth, np.arange(len(truth)), len(counts))


def logits(family, rows, values):
    learnt = family.fit(rows, Job())
    return apply(learnt.head, apply(learnt.body, values))


def standardised(rows, values):
    return (values - rows.values.mean(axis=0)) / rows.values.std(axis=0)


def test_lda_matches_scikit_learn():
    rows, new = blobs(), blobs(seed=1).values
    expected = LinearDiscriminantAnalysis("lsqr").fit(rows.values, rows.truth).predict_proba(new)
    assert softmax(logits(Lda(shrinkage=(1e-9,)), rows, new)) == pytest.approx(expected, abs=1e-3)


def test_pls_da_matches_scikit_learn():
    rows, new = blobs(), blobs(seed=1).values
    pls = PLSRegression(3, scale=False, tol=1e-14, max_iter=5000).fit(rows.values, rows.members)
    oracle = LinearDiscriminantAnalysis("lsqr").fit(pls.transform(rows.values), rows.truth)
    expected = oracle.predict_proba(pls.transform(new))
    assert softmax(logits(PlsDa(components=(3,)), rows, new)) == pytest.approx(expected, abs=2e-3)


def test_logistic_regression_matches_scikit_learn():
    rows, new = blobs((60, 20, 40)), blobs(seed=1).values
    oracle = LogisticRegression(C=2, class_weight="balanced", tol=1e-9)
    expected = oracle.fit(standardised(rows, rows.values), rows.truth).predict_proba(standardised(rows, new))
    assert softmax(logits(Logistic(c=(2,)), rows, new)) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [("rbf", {}), ("polynomial", {"kernel": "poly", "coef0": 1}), ("sigmoid", {"kernel": "sigmoid"})],
)
def test_svm_matches_scikit_learn(kernel, theirs):
    rows, new = blobs((70, 30)), blobs(seed=1).values
    oracle = SVC(C=3, gamma=0.1 / 8, class_weight="balanced", **theirs).fit(standardised(rows, rows.values), rows.truth)
    ours = logits(Svm(kernels=(kernel,), gamma=(0.1,), c=(3,)), rows, new)
    assert ours[:, 1] == pytest.approx(oracle.decision_function(standardised(rows, new)), abs=0.01)


@pytest.mark.parametrize("family", FAMILIES)
def test_tuning_finds_the_preprocessing_that_the_rows_need(family):
    def scattered(seed):
        random, axis, truth = np.random.default_rng(seed), np.linspace(0, 1, 40), np.arange(80) % 2
        shapes = np.sin(5 * axis) + 0.1 * truth[:, None] * np.exp(-(((axis - 0.5) / 0.1) ** 2))
        gains = np.exp(random.normal(0, 2.5, (80, 1)))
        return Rows(gains * (shapes + random.normal(0, 0.02, (80, 40))), axis, truth, np.arange(80), 2)

    rows, new = scattered(0), scattered(1)
    plain, tuned = (logits(family(tune_preprocessing=tune), rows, new.values) for tune in (False, True))
    assert (tuned.argmax(axis=1) == new.truth).mean() == 1 > (plain.argmax(axis=1) == new.truth).mean()


@pytest.mark.parametrize("family", FAMILIES)
def test_one_row_of_each_class_is_enough_to_fit(family):
    rows = blobs((1, 1, 1))
    assert logits(family(), rows, rows.values).argmax(axis=1).tolist() == [0, 1, 2]
