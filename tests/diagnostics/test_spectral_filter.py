"""The filter names an algorithm from a black box's answers, and says when it cannot."""

import pickle

import numpy as np
import pytest
import torch
from torch import nn
from views_support import ask

import smootherlab as sl
from smootherlab.formatting import share

pytestmark = pytest.mark.filterwarnings("ignore:.*(no task of its own|finite diff)")
TASK = "linear:d=8,noise=0.3"


def descent(steps, rate, penalty=0.0, dtype=torch.float64):
    def rule(x, y, x_query):
        x, y, w = x.to(dtype), y.to(dtype), torch.zeros(x.shape[1], dtype=dtype)
        for _ in range(steps):
            w = w - rate * (x.T @ (x @ w - y) / len(y) + penalty * w)
        return x_query.to(dtype) @ w

    return rule


def newton(steps, start):
    def rule(x, y, x_query):
        gram = x.T @ x / len(y)
        inverse = start(gram) * gram
        for _ in range(steps):
            inverse = 2 * inverse - inverse @ gram @ inverse
        return x_query @ inverse @ x.T @ y / len(y)

    return rule


def ridge(penalty):
    def rule(x, y, x_query):
        gram = x.T @ x + len(y) * penalty * torch.eye(x.shape[1])
        return x_query @ torch.linalg.solve(gram, x.T @ y)

    return rule


def per_norm(rate, order):
    return lambda gram: rate / torch.linalg.matrix_norm(gram, order) ** 2


LOOPS = {
    "gradient-descent:steps=1,rate=0.7": descent(1, 0.7),
    "gradient-descent:steps=3,rate=0.4": descent(3, 0.4),
    "gradient-descent:steps=4,rate=1.2": descent(4, 1.2),  # which diverges
    "gradient-descent:steps=37,rate=0.05": descent(37, 0.05),
    "gradient-descent:steps=10,rate=0.2,penalty=0.1": descent(10, 0.2, 0.1),
    "newton:steps=3,rate=0.05": newton(3, lambda gram: 0.05),
    "newton:steps=4,rate=1.0,per=largest": newton(4, per_norm(1, 2)),
    "newton:steps=6,rate=2.0,per=frobenius": newton(6, per_norm(2, "fro")),
    "ridge:penalty=0.03": ridge(0.03),
}


@pytest.mark.parametrize("n", [5, 24])
@pytest.mark.parametrize("name", LOOPS)
def test_a_plain_loop_is_the_learner_and_is_named(name, n):
    p, queries = sl.sample(TASK, n), sl.sample(TASK, 3, seed=1).x
    for function in (sl.predict, sl.jacobian):
        ours, theirs = (function(each, p.x, p.y, queries) for each in (name, LOOPS[name]))
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)
    found = sl.spectral_filter(LOOPS[name], TASK, n, prompts=6)
    assert found.best.label == name
    assert found.families.unexplained[0] < 1e-9 and "under 0.01%" in found.verdict


def centred(rule):
    return lambda x, y, at: y.mean() + rule(x - x.mean(0), y - y.mean(), at - x.mean(0))


def with_ones(rule):
    return lambda x, y, at: rule(
        nn.functional.pad(x, (0, 1), value=1), y, nn.functional.pad(at, (0, 1), value=1)
    )


@pytest.mark.parametrize("n", [6, 24])
@pytest.mark.parametrize(
    ("rule", "named"),
    [
        (centred(ridge(0.3)), "ridge regression with penalty 0.3"),
        (centred(descent(3, 0.4)), "3 steps of gradient descent at rate 0.4 (with an intercept)"),
        (with_ones(descent(5, 0.2)), "5 steps of gradient descent at rate 0.2 (with a column of"),
    ],
)
def test_an_intercept_does_not_hide_the_algorithm(rule, named, n):
    for found in (
        sl.spectral_filter(rule, TASK, n, prompts=4),
        sl.match(rule, task=TASK, n=n, problems=2),
    ):
        assert found.verdict[1:].startswith(f"earest to {named}")
        assert "which leaves under 0.01%" in found.verdict.partition(";")[0]


def test_the_table_follows_its_definition():
    found, p = (
        sl.spectral_filter("knn:k=3", TASK, 12, prompts=3, seed=4),
        sl.sample(TASK, 12, seed=6),
    )
    u, roots, _ = np.linalg.svd(p.x / 12**0.5, full_matrices=False)
    J, last = sl.jacobian("knn:k=3", p.x, p.y), found.table.query("prompt == 2")
    np.testing.assert_allclose(last[["eigenvalue", "factor"]].T, [roots**2, np.diag(u.T @ J @ u)])
    alone = sl.spectral_filter("knn:k=3", TASK, 12, prompts=1, seed=6)
    assert alone.off_diagonal == pytest.approx(1 - last.factor @ last.factor / np.sum(J**2))
    assert pickle.loads(pickle.dumps(found)).verdict == found.verdict


def test_single_precision_changes_no_verdict():
    found = sl.spectral_filter(descent(5, 0.3, dtype=torch.float32), TASK, 24, prompts=6)
    assert found.verdict.startswith("Nearest to 5 steps of gradient descent at rate 0.3,")


def test_a_preconditioned_step_shows_its_matrix():
    gamma = np.diag(np.linspace(0.3, 1, 8)) + 0.1 * np.eye(8, k=1)

    def step(x, y, x_query):
        return x_query @ torch.tensor(gamma) @ x.T @ y / len(y)

    assert "preconditioned" in sl.spectral_filter(step, TASK, 24, prompts=4).verdict
    drawn = ask("preconditioner", step, task=TASK, n=6, prompts=12).figure.data[0].z
    np.testing.assert_allclose(drawn, gamma, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["gradient-descent:steps=60,rate=0.3", "newton", "ridge:penalty=0.01"]
)
def test_well_conditioned_prompts_cannot_tell_and_the_advice_works(name):
    verdict = sl.spectral_filter(name, "linear:d=4", 256, prompts=6).verdict
    assert "cannot tell" in verdict and "n near d = 4" in verdict
    found = sl.spectral_filter(name, "linear:d=4", 4, prompts=6)
    assert found.best.name == sl.load(name).name and "cannot" not in found.verdict


def test_a_local_learner_is_no_linear_algorithm_and_a_constant_has_no_filter():
    assert sl.spectral_filter("knn:k=3", prompts=4).verdict.startswith("No linear algorithm")
    with pytest.raises(sl.InputError, match="J = 0"):
        sl.spectral_filter("lasso:penalty=100", prompts=2)


class OneStep(nn.Module):
    """Output i predicts ys[:, i] by one step on the rows before it."""

    def forward(self, xs, ys):
        return 0.6 * ((xs @ xs.mT).tril(-1) * ys[:, None]).sum(2) / 24


@pytest.mark.parametrize("saved", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_module_and_its_onnx_file(saved, tmp_path):
    model = sl.load(OneStep(), task=TASK, trained_n=24)
    if saved:
        sl.save(model, model := tmp_path / "step.onnx")
    verdict = sl.spectral_filter(model, prompts=4).verdict
    assert verdict.startswith("Nearest to 1 step of gradient descent at rate 0.6,")


def test_the_share_for_a_garg_run_is_that_of_the_learner_named(shared):
    run = shared / "reference" / "checkpoints" / "garg_gpt2"
    found, about = sl.spectral_filter(run, n=10, prompts=3), sl.describe(run)
    row, shares = found.families.query("learner != ''").iloc[0], []
    for seed in range(3):
        p = sl.sample(about.task, 10, seed=seed)
        J, S = (sl.jacobian(each, p.x, p.y) for each in (run, row.learner))
        shares.append(np.sum((J - S) ** 2) / np.sum(J**2))
    assert row.unexplained == pytest.approx(np.mean(shares))


def test_the_sentence_is_that_of_the_curve_drawn():
    found = ask("filter", "encoder-noise-high", prompts=4)
    points, curve, *_ = found.figure.data
    penalty = np.median(np.array(curve.x) * (1 / np.array(curve.y) - 1))
    assert penalty == pytest.approx(0.25, rel=0.1)  # the Bayes rule's
    left = share(found.data.attrs["families"][0]["unexplained"])
    assert f"ridge regression with penalty {penalty:.3g}, which leaves {left}" in found.finding
    assert curve.name == f"ridge {left}" and np.array_equal(points.y, found.data.factor)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gradient-descent:steps=0", "at least 1"),
        ("newton:steps=100", "at most 60"),
        ("newton:per=trace", "a rate"),
        ("gradient-descent:steps=5000,rate=9", "Lower its rate"),
    ],
)
def test_bad_settings_are_refused(name, cause):
    p = sl.sample(TASK, 12)
    with pytest.raises(sl.InputError, match=cause):
        sl.predict(name, p.x, p.y)


@pytest.mark.parametrize(
    ("depth", "named"),
    [(1, "1 step of gradient descent at rate 0.7"), (2, "a polynomial filter"), (4, "ridge")],
)
def test_trained_linear_attention_reads_as_theory_says(depth, named):
    found = sl.spectral_filter(f"linear-attention-{depth}", prompts=96)
    assert found.verdict.startswith(f"Nearest to {named}") and "cannot" not in found.verdict
    assert found.ranking["newton"].share < 0.1  # its rate diverges on none of the prompts
