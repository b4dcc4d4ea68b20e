"""The constructions against loops and a forward pass that are written here, in NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scipy.special import expit, ndtr

import smootherlab as sl
from smootherlab.checkpoints import container
from smootherlab.constructions.unrolled import jacobians_by_step
from smootherlab.learners.derivatives import Derivatives

KINDS = ["ridge", "lasso", "logistic", "network", "validation", "label-test"]
shapes = given(n=st.integers(1, 24), d=st.integers(1, 8), seed=st.integers(0, 10**6))


def gaussian(n, d, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, d))
    y = x @ rng.standard_normal(d) / d**0.5 + 0.3 * rng.standard_normal(n)
    return x, y, rng.standard_normal((3, d))


def prompt_for(learner, n, d, seed=0):
    x, y, x_query = gaussian(n, d, seed)
    return x, (y > 0) * 1.0 if learner.traits.binary else y, x_query


def safe_rate(x):
    return len(x) / np.linalg.norm(x, 2) ** 2


def descend(x, y, steps, rate, ridge=0.0, lasso=0.0, link=lambda s: s):
    path = [np.zeros(x.shape[1])]
    for _ in range(steps):
        w = path[-1] - rate * (x.T @ (link(x @ path[-1]) - y) / len(y) + ridge * path[-1])
        path.append(np.sign(w) * np.maximum(np.abs(w) - rate * lasso, 0))
    return np.array(path)


def ten_lines(tensors, x, y, query, held_out=0):
    n, d = x.shape
    h = np.zeros((n + 1, tensors["layers.0.query"].shape[-1]))
    h[:n, :d], h[n, :d], h[:n, d], h[:, -2], h[:n, -1] = x, query, y, 1, 1
    h[n - held_out : n, -1] = -1
    for layer in range(sum(name.endswith(".query") for name in tensors)):
        q, k, v = (h @ tensors[f"layers.{layer}.{m}"].mT for m in ("query", "key", "value"))
        h = h + (np.maximum(q @ k.mT, 0) @ v).sum(0) / (n + 1)
        if f"layers.{layer}.mlp_in" in tensors:
            hidden = np.maximum(h @ tensors[f"layers.{layer}.mlp_in"].T, 0)
            h = h + hidden @ tensors[f"layers.{layer}.mlp_out"].T
    return h[n, d]


def close(got, wanted, tolerance=1e-9):
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)


@shapes
def test_every_ridge_layer_equals_the_loop_and_df_its_closed_form(n, d, seed):
    x, y, x_query = gaussian(n, d, seed)
    y[::2] = 0  # on the kink
    rate = min(safe_rate(x), 2.0)
    run = sl.unroll(sl.load("constructed-ridge", steps=6, rate=rate, penalty=0.1), x, y, x_query)
    path = descend(x, y, 6, rate, ridge=0.1)
    close(run.iterates, path)
    close(run.predictions, x_query @ path[-1])
    s = np.linalg.eigvalsh(x.T @ x / n)
    df = [(s / (s + 0.1) * (1 - (1 - rate * (s + 0.1)) ** step)).sum() for step in range(7)]
    close(run.df, df)
    close(run.df_theory, df)
    close(sl.degrees_of_freedom(run.learner, x, y), df[-1])


@shapes
def test_every_lasso_layer_equals_the_loop(n, d, seed):
    x, y, x_query = gaussian(n, 3 * d, seed)
    learner = sl.load("constructed-lasso", steps=8, rate=safe_rate(x), penalty=0.1)
    run, path = sl.unroll(learner, x, y, x_query), descend(x, y, 8, safe_rate(x), lasso=0.1)
    close(run.iterates, path)
    close(run.plain_iterates, path)
    close(sl.predict(learner, x, y, x_query), x_query @ path[-1])


def test_converged_lasso_df_is_the_rank_of_the_active_columns():
    x, y, _ = gaussian(12, 24)
    x[:, 1] = x[:, 0] = y + x[:, 0] / 4  # both become active, and count once
    learner = sl.load("constructed-lasso", steps=600, rate=safe_rate(x), penalty=0.15)
    active = sl.predict(learner, x, y, np.eye(24)) != 0
    assert active[:2].all()
    close(sl.degrees_of_freedom(learner, x, y), active.sum() - 1, 2e-3)


@pytest.mark.parametrize(
    ("spec", "heads", "hidden"),
    [
        ("ridge:steps=2,penalty=0", [2, 2, 2], []),
        ("ridge:steps=2", [3, 3, 2], []),
        ("lasso:steps=2", [3, 3, 2], [8, 8]),
        ("logistic:steps=1,heads=8", [11, 8], []),
        ("network:steps=1,units=2,heads=8,knots=4", [1, 17, 6, 17], [16, 14]),
        ("validation:steps=1,noises=0.1/0.3/1", [7, 6, 6, 3, 6], [9, 6]),
        ("label-test:steps=1,heads=8", [6, 13, 10], [2]),
    ],
)
def test_sizes(spec, heads, hidden):
    layers = sl.load(f"constructed-{spec}").write(10, 4).layers
    assert [len(layer.query) for layer in layers] == heads
    assert [len(layer.mlp_in) for layer in layers if layer.mlp_in is not None] == hidden


@pytest.mark.parametrize(("link", "mean"), [("logistic", expit), ("probit", ndtr)])
@settings(max_examples=10)
@shapes
def test_glm_stays_under_the_linear_bound_and_near_the_loop(link, mean, n, d, seed):
    x, y, x_query = gaussian(n, d, seed)
    y, rate, penalty = (y > 0) * 1.0, 2.5 * min(safe_rate(x), 4), seed % 2 * 0.02
    learner = sl.load("constructed-logistic", steps=100, rate=rate, penalty=penalty, link=link)
    run, path = sl.unroll(learner, x, y, x_query), descend(x, y, 100, rate, penalty, link=mean)
    close(run.plain_iterates, path)
    assert (run.error <= run.bound).all()
    close(run.predictions, mean(x_query @ path[-1]), 0.01)
    far = sl.predict(learner, x, y, 1e3 * x_query)
    assert ((far >= 0) & (far <= 1)).all()


def test_network_follows_autograd_and_improves_with_more_relus():
    x, y, _ = gaussian(20, 2)
    coarse, fine = (
        sl.unroll(sl.load("constructed-network", rate=0.3, heads=heads, knots=knots), x, y)
        for heads, knots in ((12, 32), (96, 512))
    )
    w, inputs, labels = torch.tensor(fine.iterates[0]), torch.tensor(x), torch.tensor(y)
    for _ in range(20):
        w = w.detach().requires_grad_()
        loss = (torch.tanh(inputs @ w[:6].view(3, 2).T) @ w[6:] - labels).square().mean() / 2
        w = w - 0.3 * torch.autograd.grad(loss, w)[0]
    close(fine.plain_iterates[-1], w.detach())
    assert fine.error[-1] < min(1e-3, coarse.error[-1] / 10)
    assert np.isnan(fine.bound).all()


@shapes
def test_validation_mixes_near_minimisers(n, d, seed):
    x, y, x_query = gaussian(n + 1, d, seed)
    held, penalties = max(1, n // 3), (0.0, 0.1, 1.0)
    rate = min(safe_rate(x[:-held]), 1.0)
    chosen = {"penalties": penalties, "held_out": held, "tolerance": 0.05}
    learner = sl.load("constructed-validation", steps=5, rate=rate, **chosen)
    run = sl.unroll(learner, x, y, x_query)
    fits = np.array([descend(x[:-held], y[:-held], 5, rate, p)[-1] for p in penalties])
    losses = ((fits @ x[-held:].T - y[-held:]) ** 2).mean(1)
    mix = np.array(list(run.selection.values()))
    close(run.validation_losses, losses)
    close(mix.sum(), 1)
    assert (mix >= 0).all()
    assert (losses[mix > 1e-9] <= losses.min() + 0.05).all()
    close(run.predictions, x_query @ (mix @ fits))
    close(run.plain_predictions, run.predictions)


@shapes
def test_one_set_of_weights_serves_both_kinds_of_label(n, d, seed):
    x, y, x_query = gaussian(n + 15, d, seed)
    learner, classes = sl.load("constructed-label-test", steps=5, rate=0.4), (y > 0) * 1.0
    y = np.random.default_rng(seed + 1).standard_normal(len(y))
    numbers, binary = (sl.unroll(learner, x, labels, x_query) for labels in (y, classes))
    assert (numbers.gate, binary.gate) == (0, 1)
    close(numbers.predictions, x_query @ descend(x, y, 5, 0.4)[-1])
    w = descend(x, classes, 5, 0.4, ridge=0.01, link=expit)[-1]
    close(binary.predictions, expit(x_query @ w), 0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_saved_matrices_give_the_same_numbers_in_ten_lines(kind, tmp_path):
    learner, path = sl.load(f"constructed-{kind}", steps=4, d=3, n=9), tmp_path / "m.safetensors"
    x, y, x_query = prompt_for(learner, 9, 3)
    sl.save(learner, path)
    tensors, held_out = load_file(path), container.read(path)[1]["held_out"]
    wanted = [ten_lines(tensors, x, y, query, held_out) for query in x_query]
    loaded = sl.load(path)
    close(sl.predict(learner, x, y, x_query), wanted, 1e-12)
    close(sl.predict(loaded, x, y, x_query), wanted, 1e-12)
    close(sl.df_curve(loaded, x, y, [5, 9]), sl.df_curve(learner, x, y, [5, 9]))
    sl.save(loaded, tmp_path / "again.safetensors")
    assert container.read(tmp_path / "again.safetensors")[1] == container.read(path)[1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("q", [1, 12])
def test_the_shortcuts_give_the_plain_jacobian(kind, q):
    learner = sl.load(
        f"constructed-{kind}", steps=3, **{"tolerance": 1.0} if kind == "validation" else {}
    )
    x, y, _ = (torch.tensor(part) for part in prompt_for(learner, 12, 2))
    plain = torch.autograd.functional.jacobian(
        lambda labels: learner.run(x[None], labels[None], x[None, :q])[0], y
    )
    close(learner.jacobian(x, y, x[:q]), plain, 1e-12)
    close(Derivatives.jacobian(learner, x, y, x[:q]), plain, 1e-12)
    step = (
        1e-7 * torch.linspace(-1, 1, 12, dtype=y.dtype) * (1 if learner.traits.binary else y.abs())
    )
    moved = learner(x, y + step, x[:q]) - learner(x, y - step, x[:q])
    close(plain @ step, moved / 2, 1e-12)
    if q == 12:
        close(sl.unroll(learner, x, y).df[-1], plain.trace())


@pytest.mark.parametrize("kind", KINDS)
def test_the_kernel_after_each_step_is_that_of_a_shorter_construction(kind):
    learner = sl.load(f"constructed-{kind}", steps=3)
    prompt = sl.sample(learner.traits.task.components[-1], n=7)
    run = sl.unroll(learner, prompt.x, prompt.y)
    found = jacobians_by_step(run)
    for steps in (1, 3):
        expected = sl.jacobian(sl.load(f"constructed-{kind}", steps=steps), prompt.x, prompt.y)
        np.testing.assert_allclose(found[steps], expected, atol=1e-10)
    np.testing.assert_allclose(run.df, found.trace(0, 1, 2), atol=1e-12)


def test_the_hook_sees_and_changes_activations():
    learner, seen = sl.load("constructed-ridge", steps=2, rate=0.3, penalty=0.5), []
    x, y, x_query = gaussian(6, 2)

    def without_penalty(name, layer, value):
        seen.append((name, layer, tuple(value.shape)))
        kept = torch.tensor([1.0, 1.0, 0.0])[:, None, None]
        return value * kept if name == "attention" and layer < 3 else value

    output = learner.run(*(torch.tensor(part)[None] for part in (x, y, x_query)), without_penalty)
    close(output[0], x_query @ descend(x, y, 2, 0.3)[-1])
    assert seen[:2] == [("residual", 0, (1, 9, 7)), ("attention", 1, (1, 3, 9, 6))]
    assert seen[-1] == ("residual", 3, (1, 9, 7))


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_suit_their_task_at_every_length(kind):
    learner = sl.load(f"constructed-{kind}")
    for n in (1, 2, 3, 8):
        drawn = learner.traits.task.draw(np.random.default_rng(n), 64, n)
        x, y = torch.tensor(drawn.x), torch.tensor(drawn.y)
        assert learner.predict_batch(x, y, x).abs().max() < 3 * y.abs().max()
    prompt = sl.sample(sl.describe(learner).task, n=256)
    ours, theirs = (sl.predict(m, prompt.x, prompt.y) for m in (learner, learner.traits.reference))
    close(ours, theirs, 0.05)


def test_weights_written_in_inference_mode_can_be_differentiated():
    x, y, _ = gaussian(7, 2)
    learner = sl.load("constructed-lasso", steps=3, penalty=0.0123)
    with torch.inference_mode():
        inside = sl.jacobian(learner, x, y), sl.unroll(learner, x, y).df
    close(inside[0], sl.jacobian(learner, x, y))
    close(inside[1][-1], np.trace(inside[0]))


@pytest.mark.parametrize("ask", [sl.predict, sl.jacobian, sl.unroll])
@pytest.mark.parametrize(
    ("spec", "scale", "message"),
    [
        ("ridge:rate=5", 1, "above 2/L"),
        ("lasso:rate=50,steps=400", 1, "above 2/L"),
        ("ridge:bound=10", 100, "raise the setting bound"),
        ("validation", 1e7, "raise the setting bound"),
        ("label-test", 1e300, "raise the setting bound"),
        ("network", 100, "raise the setting bound"),
        ("logistic", 1, "must be 0 or 1"),
        ("ridge:d=2", 1, "dimension 2"),
        ("validation:held_out=10", 1, "lower held_out"),
    ],
)
def test_a_prompt_outside_the_bounds_gets_a_message(ask, spec, scale, message):
    x, y, _ = gaussian(10, 3)
    with pytest.raises(sl.InputError, match=message):
        ask(f"constructed-{spec}", x, scale * y)


def test_a_query_too_far_for_the_mask_is_refused_and_a_larger_bound_costs_nothing():
    x, y, x_query = gaussian(10, 3)
    with pytest.raises(sl.InputError, match="bound"):
        sl.predict("constructed-ridge", x, y, 1e9 * x_query)
    far = sl.predict("constructed-ridge:bound=1e15", x, y, 1e9 * x_query)
    close(far / 1e9, sl.predict("constructed-ridge", x, y, x_query), 1e-13)


@pytest.mark.parametrize(
    "spec",
    [
        "ridge:steps=0", "ridge:rate=0", "ridge:bound=-1", "ridge:n=0", "lasso:penalty=-1",
        "logistic:heads=1", "logistic:link=log", "network:units=0", "validation:noises=/",
        "validation:penalties=-1/", "validation:tolerance=0", "label-test:penalty=-1",
    ],
)  # fmt: skip
def test_bad_settings_are_named(spec):
    setting = spec.partition(":")[2].partition("=")[0]
    with pytest.raises(sl.InputError, match=setting[:5]):
        sl.load(f"constructed-{spec}")


def test_other_refusals(tmp_path):
    with pytest.raises(sl.InputError, match="needs d and n"):
        sl.save("constructed-ridge:d=2", tmp_path / "m.safetensors")
    with pytest.raises(sl.InputError, match="fewer columns"):
        sl.predict("constructed-ridge", np.ones((2, 5000)), [1, 2])
    with pytest.raises(sl.InputError, match="Use a construction"):
        sl.unroll("ridge", [1, 2], [1, 2])
    with pytest.raises(sl.InputError, match="Did you mean 'risk'"):
        sl.construction_study("risks")


@pytest.fixture
def rewritten(tmp_path):
    def load(change):
        tensors, header = sl.load("constructed-lasso", steps=2, d=2, n=6).checkpoint()
        change(tensors)
        container.write(tmp_path / "m.safetensors", tensors, header)
        return sl.load(tmp_path / "m.safetensors"), load_file(tmp_path / "m.safetensors")

    return load


@pytest.mark.parametrize("name", ["layers.0.value", "layers.1.key"])
def test_a_file_runs_its_own_matrices(rewritten, name):
    loaded, tensors = rewritten(lambda tensors: tensors[name].add_(0.01))
    x, y, x_query = gaussian(6, 2)
    close(sl.predict(loaded, x, y, x_query), [ten_lines(tensors, x, y, q) for q in x_query], 1e-6)
    assert np.isnan(sl.df_curve(loaded, x, y)).tolist() == [True] * 5 + [False]
    with pytest.raises(sl.InputError, match="exactly 6 rows"):
        sl.predict(loaded, x[:5], y[:5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.pop("layers.1.key"), "layers.1.key is missing"),
        (lambda t: t.pop("layers.0.mlp_out"), "mlp_out is missing"),
        (lambda t: t.update({"layers.2.value": torch.zeros(2, 3, 3)}), "misshapen"),
        (lambda t: t.update({"layers.7.query": torch.zeros(1)}), "belongs to no layer"),
        (lambda t: t["layers.0.query"].fill_(np.nan), "NaN"),
        (lambda t: t.clear(), "layers.0.query is missing"),
    ],
)
def test_a_damaged_file_is_refused(rewritten, change, message):
    with pytest.raises(sl.InputError, match=message):
        rewritten(change)
