from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import smootherlab as sl
from smootherlab.catalog import DEPTH_FAMILY
from smootherlab.learners.derivatives import Derivatives
from smootherlab.learners.network import NetworkLearner
from smootherlab.models.architecture import Architecture
from smootherlab.models.transformer import initialised
from smootherlab.models.tuned import routes, tangents


def autograd(learner, x, y, x_query):
    x, y, x_query = (torch.as_tensor(part) for part in (x, y, x_query))
    return torch.autograd.functional.jacobian(lambda labels: learner(x, labels, x_query), y).numpy()


def random_learner(seed, **design):
    """Every weight is random, the norms' gains and shifts too."""
    design["positions"] = 202 if design.get("layout") == "interleaved" else 0
    network = initialised(Architecture(**design), seed).double().requires_grad_(False)
    generator = torch.Generator().manual_seed(seed)
    for weight in network.parameters():
        weight.add_(0.3 * torch.randn(weight.shape, generator=generator, dtype=weight.dtype))
    return NetworkLearner(network, "random")


@pytest.mark.parametrize(
    "name", [*DEPTH_FAMILY, "adaptive", "general", "decoder-noise-mixed", "encoder-noise-mixed"]
)
def test_shipped_models_agree_with_autograd(name, monkeypatch):
    traits = sl.load(name).traits
    prompt = sl.sample(traits.task, n=min(traits.max_n, 35), seed=1)
    queries = prompt.x[:12]
    expected = autograd(sl.load(name, dtype="float64"), prompt.x, prompt.y, queries)
    monkeypatch.setattr(torch.autograd, "grad", None)  # the tuned path needs no autograd
    for dtype, tolerance in (("float64", 1e-9), ("float32", 1e-4)):
        got = sl.jacobian(sl.load(name, dtype=dtype), prompt.x, prompt.y, queries)
        assert np.abs(got - expected).max() <= tolerance * np.abs(expected).max()


DESIGNS = st.fixed_dictionaries(
    {
        "layout": st.sampled_from(["prefix", "interleaved", "encoder"]),
        "d": st.integers(1, 3),
        "depth": st.integers(1, 3),
        "width": st.sampled_from([8, 40]),
        "heads": st.sampled_from([1, 2, 4]),
        "activation": st.sampled_from(["gelu", "gelu-tanh", "relu"]),
        "attention_bias": st.booleans(),
        "frequencies": st.sampled_from([0, 2]),
        "link": st.sampled_from(["identity", "logistic"]),
    }
)
ATTENTIONS = [{}, {"attention": "relu"}, {"attention": "relu", "average": True}]


@settings(max_examples=40)
@given(
    seed=st.integers(0, 99),
    n=st.sampled_from([1, 2, 8, 9, 16, 17, 33, 100]),
    q=st.sampled_from([1, 3, 20]),
    design=DESIGNS,
    attention=st.sampled_from(ATTENTIONS),
)
def test_any_design_agrees_with_autograd(seed, n, q, design, attention):
    learner, rng = random_learner(seed, **design, **attention), np.random.default_rng(seed)
    x, queries = rng.normal(size=(n, design["d"])), rng.normal(size=(q, design["d"]))
    y = rng.integers(0, 2, n).astype(float) if learner.traits.binary else rng.normal(size=n)
    expected, moves = autograd(learner, x, y, queries), rng.normal(size=(3, n))
    with mock.patch.object(torch.autograd, "grad", None):
        got = sl.jacobian(learner, x, y, queries)
        moved = learner.pushforward(*map(torch.tensor, (x, y, queries, moves)))
    tolerance = 1e-9 * np.abs(expected).max() + 1e-15
    np.testing.assert_allclose(got, expected, atol=tolerance)
    np.testing.assert_allclose(moved, moves @ expected.T, atol=n * tolerance)


@pytest.mark.parametrize("width", [8, 40])
@pytest.mark.parametrize("layout", ["prefix", "interleaved"])
def test_df_curve_is_the_trace_on_each_prefix_in_the_order_asked(layout, width):
    learner = random_learner(0, depth=3, width=width, heads=1, layout=layout)
    prompt, lengths = sl.sample(n=34), [17, 1, 34, 16, 17, 9]
    expected = [
        np.trace(autograd(learner, prompt.x[:k], prompt.y[:k], prompt.x[:k])) for k in lengths
    ]
    np.testing.assert_allclose(sl.df_curve(learner, prompt.x, prompt.y, lengths), expected)
    whole = sl.df_curve(learner, prompt.x, prompt.y)
    np.testing.assert_allclose(whole[np.array(lengths) - 1], expected)


def test_df_curve_is_nan_past_the_position_table():
    learner, prompt = random_learner(0, depth=1, width=8, layout="interleaved"), sl.sample(n=101)
    x, y = torch.tensor(prompt.x), torch.tensor(prompt.y)
    assert learner.df_curve(x, y, [101, 100, 3]).isnan().tolist() == [True, False, False]


@pytest.mark.parametrize("layout", ["prefix", "interleaved", "encoder"])
def test_batched_routes_agree_with_autograd_across_passes(layout):
    learner = random_learner(1, depth=2, width=8, heads=2, layout=layout)
    generator = torch.Generator()
    x, y, queries, weights = (
        torch.randn(shape, generator=generator, dtype=torch.float64)
        for shape in [(19, 40, 1), (19, 40), (19, 7, 1), (19, 7)]
    )
    expected = Derivatives.pullback(learner, x, y, queries, weights)
    torch.testing.assert_close(learner.pullback(x, y, queries, weights), expected)
    torch.testing.assert_close(learner.predict_only(x, y, queries), expected[0])


def test_a_clamped_prediction_has_no_slope():
    learner = sl.load("decoder-task-mixed", dtype="float64")
    x = np.random.default_rng(0).normal(size=(10, learner.traits.dimension))
    y, queries = (x[:, 0] > 0).astype(float), 3 * x
    expected = autograd(learner, x, y, queries)
    assert not expected.any(1).all()
    np.testing.assert_allclose(sl.jacobian(learner, x, y, queries), expected, atol=1e-12)


@pytest.mark.parametrize(("width", "attention"), [(8, ATTENTIONS[0]), (40, ATTENTIONS[2])])
@pytest.mark.parametrize("layout", ["prefix", "interleaved", "encoder"])
def test_keeping_no_attention_changes_no_answer(layout, width, attention, monkeypatch):
    learner = random_learner(2, depth=3, width=width, heads=1, layout=layout, **attention)
    prompt = sl.sample(n=52)
    x, y = torch.tensor(prompt.x), torch.tensor(prompt.y)

    def answers():
        few, many = (learner.jacobian(x, y, x[:q]) for q in (2, 52))
        return few, many, learner.pushforward(x, y, x, y[None]), learner.df_curve(x, y, [52, 20])

    expected = answers()
    monkeypatch.setattr(routes, "PATTERNS", 52**2 * 3 - 1)
    monkeypatch.setattr(tangents, "SCORES", 52 * 100)
    monkeypatch.setattr(routes.TunedTransformer, "_queries_at_once", lambda *_: 48)
    torch.testing.assert_close(answers(), expected)


def test_eight_threads_get_the_answers_of_one():
    def answers(seed):
        prompt = sl.sample(n=30 + seed % 3, seed=seed)
        x, y = prompt.x, prompt.y
        wide = sl.sample(sl.describe("decoder-noise-mixed").task, n=9, seed=seed)
        other = sl.jacobian("decoder-noise-mixed", wide.x, wide.y)
        study = sl.sure_study("depth-2", problems=1, draws=3, n=12, seed=seed)
        return sl.jacobian("depth-8", x, y), sl.df_curve("depth-4", x, y), study.to_numpy(), other

    alone = [answers(seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(answers, range(8))), alone)


def test_answers_are_ordinary_tensors():
    prompt, learner = sl.sample(n=8), sl.load("depth-1")
    x, y = torch.tensor(prompt.x).float(), torch.tensor(prompt.y).float()
    jacobian = learner.jacobian(x, y, x).mul_(2)
    labels = y.clone().requires_grad_()
    (jacobian @ labels).sum().backward()
    torch.testing.assert_close(labels.grad, jacobian.sum(0))
