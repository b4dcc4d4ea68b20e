"""A model that reads rounded numbers and is slow to call; and a forecaster."""

import numpy as np
import pytest
import torch
from modules_support import close

import smootherlab as sl
from smootherlab.learners.external import checks

PROMPT = sl.sample("legendre", n=24)
X, Y = PROMPT.x, PROMPT.y
S = torch.tensor(-8 * (X - X.T) ** 2).softmax(1).numpy()


class Rounding:
    batched, calls = False, 0

    def __call__(self, x, y, x_query):
        self.calls += 1
        return (-8 * (x_query - x.T) ** 2).softmax(1) @ y.round(decimals=1)


@pytest.mark.filterwarnings("error")
def test_a_given_step_is_used_with_two_calls_for_each_label():
    model = Rounding()
    learner = sl.load(model, difference_step=0.1)
    close(sl.jacobian(learner, X, Y), S, 1e-9)
    model.calls = 0
    assert sl.degrees_of_freedom(learner, X, Y) == pytest.approx(S.trace())
    assert model.calls == 2 * 24 + 2
    found = sl.check(learner, X, Y)
    assert (found.step, found.calls) == (0.1, 48) and "48 calls" in str(found)


def test_a_long_job_is_announced_before_it_starts(monkeypatch, capsys):
    monkeypatch.setattr(checks, "LONG_SECONDS", 0.0)
    learner = sl.load(Rounding(), difference_step=0.1)
    for _ in range(2):
        sl.jacobian(learner, X, Y)
    assert capsys.readouterr().err.count("J at n = 24 takes 48 calls, about") == 1


def test_a_budget_gives_a_df_whose_error_bar_is_right():
    model = Rounding()
    learner = sl.load(model, difference_step=0.1, max_calls=24)
    with pytest.warns(UserWarning, match="estimate: .* ± "):
        sl.degrees_of_freedom(learner, X, Y)
    assert model.calls <= 24
    values, errors = np.array([[*sl.trace_estimate(learner, X, Y, seed=s)] for s in range(60)]).T
    assert abs(values.mean() - S.trace()) < 3 * values.std() / 60**0.5
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=0.3)
    ample = sl.trace_estimate(sl.load(model, difference_step=0.1, max_calls=60), X, Y)
    assert [*ample] == pytest.approx([S.trace(), 0])


def test_a_budget_gives_a_j_whose_error_bar_is_right():
    model = Rounding()
    with pytest.warns(UserWarning, match="estimate") as caught:
        jacobian = sl.jacobian(sl.load(model, difference_step=0.1, max_calls=40), X, Y)
    stated = float(str(caught[0].message).split("± ")[1].split()[0])
    assert model.calls <= 40
    assert np.sqrt(np.mean((jacobian - S) ** 2)) == pytest.approx(stated, rel=0.3)
    with pytest.raises(sl.InputError, match="too few"):
        sl.jacobian(sl.load(model, difference_step=0.1, max_calls=4), X, Y)


def test_a_forecaster_has_a_kernel_only_at_later_queries():
    def last_label(x, y, x_query):
        return y[x[:, 0].argmax()].expand(len(x_query))

    learner = sl.load(last_label, forecasts=True)
    close(sl.jacobian(sl.rescaled(learner), X, Y, [1.5])[0], X[:, 0] == X.max(), 1e-9)
    assert sl.check(learner, X, Y).autograd_agrees
    for ask in (sl.degrees_of_freedom, sl.leave_one_out, lambda *p: sl.predict(*p, [0.0])):
        with pytest.raises(sl.InputError, match="forecaster"):
            ask(learner, X, Y)
