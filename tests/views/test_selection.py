import numpy as np
import pytest
from views_support import ask

import smootherlab as sl
from smootherlab.diagnostics import selection

NOISES = {"task": "linear:d=3,noise=0.1+linear:d=3,noise=1.0", "n": 5}
RULE, LOW, OLS = "bayes-linear:d=3,noise=0.1/1.0", "bayes-linear:d=3", "ols:intercept=false"


def colours(figure):
    return {t.name: t.line.color or t.marker.color for t in figure.data if t.name}


def test_only_the_rule_of_the_mixture_is_near_the_target_on_both_parts():
    data, figure, finding, _ = ask("selection", [LOW, RULE], prompts=60, **NOISES)
    assert finding.endswith(f"on both parts: {RULE}.")
    noisy = sl.evaluate(LOW, task="linear:d=3,noise=1.0", n=5, prompts=60).error.mean()
    assert figure.data[0].y[0] == data.error[data.part == 1].iloc[0] == pytest.approx(noisy)
    later = colours(ask("selection-by-noise", [LOW, RULE], prompts=1, **NOISES).figure)
    assert [colours(figure)[name] for name in (LOW, RULE)] == [later[LOW], later[RULE]]


def test_neither_the_single_task_control_nor_a_fixed_ridge_is_said_to_select():
    study = {"task": "linear:d=5,noise=0.25+linear:d=5,noise=0.3", "n": 10, "prompts": 30}
    learners = ["encoder-task-mixed", "encoder-regression", "ridge:penalty=0.03"]
    data, _, finding, _ = ask("selection", learners, **study)
    assert data.ratio[data.learner.isin(learners)].max() < 1.15
    assert "on both parts: encoder-task-mixed. So is a control" in finding


def test_a_learner_that_refuses_is_left_out_and_a_lone_task_is_refused():
    data = ask("selection", [LOW, "depth-1"], prompts=4, **NOISES).data
    assert "depth-1" not in set(data.learner) and "depth-1 is left out" in data.attrs["notes"][0]
    with pytest.raises(sl.InputError, match="mixture of two"):
        ask("selection", LOW)


def test_a_learner_may_have_the_name_of_a_baseline():
    errors = ask("selection", {"averaging": RULE}, prompts=4, **NOISES).data.set_index("learner")
    assert errors.ratio["averaging"].tolist() == [1, 1] and "averaging (baseline)" in errors.index


def test_the_nearest_ridge_to_a_ridge_is_itself():
    ridge = "ridge:penalty=0.07"
    data, _, finding, _ = ask("selection-by-noise", ridge, prompts=2, noise=0.5, **NOISES)
    np.testing.assert_allclose(data.penalty[data.learner == ridge], 0.07, rtol=0.03)
    assert "Bayes penalty is 0.15" in finding and f"{ridge} 0.071" in finding


def test_only_a_model_that_selects_changes_shape_with_the_kind_of_label():
    study = {"task": "linear", "n": 10, "noise": 0.0, "prompts": 60}
    data, _, finding, _ = ask("selection-by-labels", [OLS, "encoder-task-mixed"], **study)
    line = data[(data.learner == OLS) & (data.labels == selection.REAL)]
    np.testing.assert_allclose(line.prediction, line.f, atol=1e-9)
    assert f"on both kinds: {OLS}." in finding and "0/1 labels: encoder-task-mixed." in finding
