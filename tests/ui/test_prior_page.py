import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl
from smootherlab.serving import OPTIONS


def width(page):
    band = page.table("posterior")
    return (band.upper - band.lower).mean()


@pytest.mark.slow
def test_the_bayes_rule_draws_the_tasks_functions_and_its_band_narrows():
    page = open_page("prior.py", learner="bayes")
    for name in ("draws", "covariances", "eigenvalues", "eigenfunctions"):
        np.testing.assert_allclose(page.table(name).implied, page.table(name).task, atol=1e-4)
    third = page.table("eigenfunctions").query("eigenfunction == 3")
    np.testing.assert_allclose(third.implied, 5**0.5 * (3 * third.x**2 - 1) / 2, atol=0.05)
    assert "It is the Bayes rule of a Gaussian prior" in page.text and "It passes" in page.text
    page.check_exports()
    wide = width(page)
    page.slider("Context length").set_value(32)
    assert width(page.run()) < wide / 4


@pytest.mark.slow
def test_a_noiseless_task_starts_with_some_noise_and_says_why_it_needs_it():
    view = {"learner": "bayes-linear:d=2", "task": "linear:d=2,noise=0.0"}
    page = open_page("prior.py", **view)
    assert page.slider("Noise").value == 0.1 and page.charts
    assert "Give a noise above 0" in open_page("prior.py", noise=0, **view).text


@pytest.mark.slow
def test_a_users_prior_with_two_columns_needs_no_bayes_rule(monkeypatch):
    def planes(rng, n):
        x = rng.uniform(0, 10, (n, 2))
        return x, x @ rng.normal(size=2)

    monkeypatch.setitem(OPTIONS.tasks, "planes", sl.prior(planes, noise=0.5))
    page = open_page("prior.py", learner="knn:k=1", task="planes")
    assert len(page.charts) == 6 and "No Gaussian prior explains it" in page.text
    assert "no known Bayes rule" in page.text and "J implies no posterior" in page.text


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({"learner": "encoder-classification"}, "0 or 1"), ({"noise": 0}, "noise above 0")],
)
def test_what_implies_no_prior_is_explained(parameters, cause):
    page = open_page("prior.py", **parameters)
    assert cause in page.text and not page.charts
