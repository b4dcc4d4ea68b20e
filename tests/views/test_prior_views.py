import re

import numpy as np
import pytest
from views_support import ask

import smootherlab as sl
from smootherlab.formatting import percent

pytestmark = pytest.mark.filterwarnings("ignore:.*has no task of its own")
OF_THE_PRIOR = ("prior", "prior-covariance", "prior-eigenvalues", "prior-eigenfunctions")


@pytest.mark.parametrize("kind", OF_THE_PRIOR)
def test_the_bayes_rule_shows_the_tasks_own_prior(kind):
    data = ask(kind, "bayes").data
    np.testing.assert_allclose(data.implied, data.task, atol=1e-4)
    if kind == "prior-eigenfunctions":
        third = data.query("eigenfunction == 3")
        np.testing.assert_allclose(third.implied, 5**0.5 * (3 * third.x**2 - 1) / 2, atol=0.05)


def test_each_learner_has_a_panel_and_each_seed_its_functions():
    learners = {"true": "bayes", "<b>narrow": "bayes:noise=0.2"}
    first, second = (ask("prior", learners, seed=seed) for seed in (0, 1))
    titles = [note.text for note in first.figure.layout.annotations]
    assert len(titles) == 3 and "&lt;b&gt;narrow" in titles[1]
    narrow = first.data[first.data.learner == "<b>narrow"]
    np.testing.assert_allclose(narrow.implied, narrow.task / 2, atol=1e-4)
    assert not np.allclose(first.data.task, second.data.task)


def test_a_users_prior_with_two_columns_needs_no_bayes_rule(few_bayes_prompts):
    def planes(rng, n):
        x = rng.uniform(0, 10, (n, 2))
        return x, x @ rng.normal(size=2)

    setting = {"task": sl.prior(planes, noise=0.5), "n": 4}
    assert "the task's draws, whose own error" in ask("prior", "knn:k=1", **setting).finding
    assert "no known Bayes rule" in ask("bayes-tests", "knn:k=1", **setting).caption
    assert "J implies no posterior" in ask("posterior", "knn:k=1", **setting).caption


slow = pytest.mark.slow
LEARNERS = ["bayes-mixture", *(pytest.param(name, marks=slow) for name in ("adaptive", "smoother"))]


@pytest.mark.parametrize("name", LEARNERS)
def test_the_sentence_on_the_prior_agrees_with_the_covariances(name, few_bayes_prompts):
    finding, drawn = ask("prior", name, noise=0.1).finding, ask("prior-covariance", name, noise=0.1)
    said = re.search(r"covariance is (?:under )?([\d.]+)% off", finding)
    gap = np.linalg.norm(drawn.data.implied - drawn.data.task) / np.linalg.norm(drawn.data.task)
    if said:
        assert float(said[1]) / 100 == pytest.approx(gap, rel=0.3, abs=0.03)
    else:
        assert "covariance is far off" in finding or not drawn.data.attrs["priors"][name]["bounded"]
    by_rule = "exact rule" in drawn.figure.layout.annotations[-1].text
    assert by_rule == ("exact rule" in finding) == (name != "smoother")
    assert (gap == 0) == (name == "bayes-mixture")


@pytest.mark.parametrize("name", LEARNERS)
def test_the_sentences_on_the_tests_and_the_coverage_agree_with_their_data(name, few_bayes_prompts):
    tests = ask("bayes-tests", name, noise=0.1, rows=8)
    table, (headline, below) = tests.data.set_index("test"), tests.finding.split("\n\n")
    for test, result in table.result[:4].items():
        assert (test in headline.partition("fails on")[2]) == (result == "fails")
        assert (f"{test}" in below.partition("need not pass on")[2].partition(".")[0]) == (
            result == "not required"
        )
    assert table.result["symmetry"] == "not required" and "has to infer σ" in below
    assert f"At the rows, its 95% intervals cover {percent(table.value['coverage'])}" in below
    coverage = ask("coverage", name, noise=0.1, n=8)
    bars = coverage.figure.data[0]
    assert f"covers {bars.text[1]} of f at new x." in coverage.finding


def test_the_grey_band_is_as_wide_as_its_caption_says():
    band, p = ask("posterior", "ols", n=8), sl.sample(n=8)
    times = float(re.search(r"±([\d.]+)σ‖row", band.caption)[1])
    rows = np.linalg.norm(sl.jacobian("ols", p.x, p.y, band.data.x), axis=1)
    np.testing.assert_allclose(band.data.noise_only, times * p.noise * rows, rtol=1e-3)


def test_the_brief_finding_has_no_jargon():
    finding = ask("prior", "bayes", brief=True).finding
    assert "under 0.1% off the true one" in finding and not re.search("rank|covariance|±", finding)


def test_the_bayes_rules_band_is_the_exact_posterior():
    band = ask("posterior", "bayes", n=4).data
    np.testing.assert_allclose(band.upper, band.exact_upper)
    assert (band.noise_only < band.upper - band.fit).all()


@pytest.mark.parametrize("kind", ["prior", "bayes-tests", "posterior", "coverage"])
def test_a_classifier_is_refused_with_the_reason(kind):
    with pytest.raises(sl.InputError, match="0 or 1"):
        ask(kind, "encoder-classification")
