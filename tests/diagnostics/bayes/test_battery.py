"""Every verdict on rules whose answer is known: right, or "cannot tell" with what would help."""

import itertools

import numpy as np
import pytest
from battery_support import GAUSSIAN, NOT_BAYESIAN, OTHER, one_percent_wrong

import smootherlab as sl

EXACT = GAUSSIAN | OTHER
FAULTS = dict(zip(EXACT, itertools.cycle(["shrunk", "mixed", "shifted", "stretched"])))


def each(names, *quick):
    marked = [
        name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names
    ]
    return pytest.mark.parametrize("name", marked)


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


@each(EXACT, "pool")
def test_an_exact_rule_fails_no_bayes_test(name):
    tests = sl.bayes_tests(EXACT[name].learner, prompts=4)
    assert "fails" not in set(tests.table.result)
    if name == "unknown noise":
        assert "cannot tell" in tests.headline and "one known σ" in tests.verdict
    else:
        assert tests.headline.startswith("It passes")
        assert ("for a Gaussian prior" in tests.headline) == (name in GAUSSIAN)


@each(EXACT, "smooth, high noise")
def test_a_rule_that_is_one_percent_wrong_does_not_pass(name):
    tests = sl.bayes_tests(one_percent_wrong(EXACT[name], FAULTS[name]).learner, prompts=4)
    assert ("cannot tell" if name == "unknown noise" else "not exactly Bayesian") in tests.headline


@each(NOT_BAYESIAN, "local average")
def test_a_rule_that_is_not_bayesian_fails(name):
    assert "not exactly Bayesian" in sl.bayes_tests(NOT_BAYESIAN[name].learner, prompts=4).headline


@each(GAUSSIAN, "rough")
def test_a_gaussian_rule_gives_back_its_prior_and_its_name(name):
    case = GAUSSIAN[name]
    found, x = sl.implied_prior(case.learner), sl.sample(case.task, 40).x
    assert found.headline.startswith("It is the Bayes rule") and found.bounded
    assert error(found.covariance(x), case.kernel(x, x)) < 1e-4
    named = [
        (kernel.split(",")[0], float(kernel.split()[-1])) for kernel in [found.kernel] if kernel
    ]
    assert named == ([case.named] if case.named else [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "how"),
    [("Matérn-3/2", "shrunk"), ("rough, not stationary", "shrunk"), ("smooth", "shifted")],
)
def test_a_gaussian_rule_that_is_one_percent_wrong_keeps_its_shape_but_is_not_exact(name, how):
    case = one_percent_wrong(GAUSSIAN[name], how)
    found, x = sl.implied_prior(case.learner), sl.sample(case.task, 40).x
    deviations = np.sqrt(case.kernel(x, x).diagonal())
    assert error(found.correlation(x), case.kernel(x, x) / np.outer(deviations, deviations)) < 0.05
    assert found.unexplained < 0.001 and "not exactly" in found.headline
    assert found.kernel.partition(",")[0] == (case.named or [""])[0]
    assert found.covariance_error < 0.1 and found.sampling_error < 0.1


@each([*EXACT, *NOT_BAYESIAN])
def test_no_rule_that_is_wrong_is_called_exact(name):
    case = one_percent_wrong(EXACT[name], FAULTS[name]) if name in EXACT else NOT_BAYESIAN[name]
    assert not sl.implied_prior(case.learner).headline.startswith("It is the Bayes rule")


@each([*OTHER, "local average", "three neighbours"])
def test_no_other_rule_is_called_a_gaussian_priors(name):
    found = sl.implied_prior((OTHER | NOT_BAYESIAN)[name].learner)
    assert not found.exact and (not found.kernel or name == "unknown noise")
    assert 0.03 < found.unexplained <= 1.01  # K = 0 leaves 1, so the nearest cannot leave more
    assert found.headline.startswith("No Gaussian prior") == (found.unexplained > 0.15)
    assert not found.explains or name in ("unknown noise", "local average")


@each([name for name in EXACT if name != "unknown noise"], "very low noise")
def test_an_exact_rules_intervals_cover(name):
    case, hits = EXACT[name], []
    for seed in range(24):
        p = sl.sample(case.task, 8, seed=seed)
        found = sl.intervals(case.learner, p.x[:6], p.y[:6], p.x[4:], 0.9, "function", case.noise)
        hits += list((found.lower <= p.f[4:]) & (p.f[4:] <= found.upper))
    assert np.mean(hits) > 0.78 and (np.mean(hits) < 0.98 or name in OTHER)
