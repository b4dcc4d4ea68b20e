"""Where a learner says that exact J would be slow, every diagnostic estimates, and says so."""

import dataclasses

import numpy as np
import pytest

import smootherlab as sl
from smootherlab.diagnostics import budget
from smootherlab.learners.traits import Cost
from smootherlab.learners.wrapper import Wrapper

P, EXACT_ROWS = sl.sample(n=60), 40


class SlowJacobian(Wrapper):
    def __init__(self):
        super().__init__(sl.load("bayes-mixture"), "slow")
        self.traits = dataclasses.replace(self.inner.traits, exact_rows=EXACT_ROWS)

    def predict_batch(self, x, y, x_query):
        return self.inner.predict_batch(x, y, x_query)

    def jacobian(self, x, y, x_query):
        assert len(y) <= EXACT_ROWS
        return self.inner.jacobian(x, y, x_query)


SLOW, DF = SlowJacobian(), sl.degrees_of_freedom("bayes-mixture", P.x, P.y)


@pytest.mark.filterwarnings("ignore:Exact J")
def test_df_and_sure_are_estimated():
    assert sl.degrees_of_freedom(SLOW, P.x, P.y) == pytest.approx(DF)
    assert sl.sure(SLOW, P.x, P.y, 0.1) == pytest.approx(sl.sure("bayes-mixture", P.x, P.y, 0.1))
    assert sl.covariance_df(SLOW, P.x, P.y, draws=20).trace == pytest.approx(DF, abs=0.05)
    with pytest.warns(UserWarning, match="beyond 40 rows, so df is estimated"):
        curve = sl.df_curve(SLOW, P.x, P.y, [60, 8])
    np.testing.assert_allclose(curve, sl.df_curve("bayes-mixture", P.x, P.y, [60, 8]))


def test_studies_never_form_j():
    for study in (lambda m: sl.sure_study(m, 1, 4, 60), lambda m: sl.linearity(m, prompts=1, n=60)):
        np.testing.assert_allclose(study(SLOW), study("bayes-mixture"), atol=2e-3, rtol=0.01)


def test_the_report_labels_the_estimate_and_the_subsample():
    found = sl.inspect(SLOW, P.x, P.y, parts=["match", "order", "covariance_df"])
    assert found.n == 60 and found.df == pytest.approx(DF, abs=1e-3) and found.jacobian is None
    assert "df is an estimate" in str(found) and len(found.spectrum.eigenvalues) == EXACT_ROWS
    assert "subsample of 40 rows" in " ".join(found.notes)
    assert sl.match(SLOW, P.x, P.y, implied=False).verdict.endswith(
        "40 of the rows are the context"
    )


@pytest.mark.parametrize("name", ["spline:df=gcv", "ols", "depth-1", "logistic", "smoother"])
def test_a_wrapper_changes_no_budget(name):
    for n in (50, 10**6):
        assert budget.plan(sl.rescaled(name), n) == budget.plan(sl.load(name), n)


def test_a_slow_jacobian_is_formed_on_fewer_rows():
    slow = SlowJacobian()
    slow.cost = lambda n, d: Cost(0.01, n * d / 50)
    slow.traits = dataclasses.replace(slow.traits, exact_rows=150)
    assert budget.exact_rows(slow, 500, 1) == 150
    assert 40 < budget.exact_rows(slow, 500, 10) <= 50 * budget.JACOBIAN_SECONDS / 10
