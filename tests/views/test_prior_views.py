import numpy as np
import pytest
from views_support import ask

import smootherlab as sl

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
    assert "No Gaussian prior explains it" in ask("prior", "knn:k=1", **setting).finding
    assert "no known Bayes rule" in ask("bayes-tests", "knn:k=1", **setting).caption
    assert "J implies no posterior" in ask("posterior", "knn:k=1", **setting).caption


def test_the_bayes_rules_band_is_the_exact_posterior():
    band = ask("posterior", "bayes", n=4).data
    np.testing.assert_allclose(band.upper, band.exact_upper)
    assert (band.noise_only < band.upper - band.fit).all()


@pytest.mark.parametrize("kind", ["prior", "bayes-tests", "posterior", "coverage"])
def test_a_classifier_is_refused_with_the_reason(kind):
    with pytest.raises(sl.InputError, match="0 or 1"):
        ask(kind, "encoder-classification")
