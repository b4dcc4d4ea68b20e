from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import smootherlab as sl
from smootherlab.catalog import DEPTH_FAMILY
from smootherlab.learners.derivatives import Derivatives
from smootherlab.learners.network import NetworkLearner
from smootherlab.models.architecture import Architecture
from smootherlab.models.transformer import initialised
from smootherlab.models.tuned import decoder


def autograd(learner, x, y, x_query):
    x, y, x_query = (torch.as_tensor(part) for part in (x, y, x_query))
    return torch.autograd.functional.jacobian(lambda labels: learner(x, labels, x_query), y).numpy()


def random_learner(seed, **design):
    """Every weight is random, the norms' gains and shifts too."""
    network = initialised(Architecture(**design), seed).double().requires_grad_(False)
    generator = torch.Generator().manual_seed(seed)
    for weight in network.parameters():
        weight.add_(0.3 * torch.randn(weight.shape, generator=generator, dtype=weight.dtype))
    return NetworkLearner(network, "random")


@pytest.mark.parametrize("name", [*DEPTH_FAMILY, "adaptive", "general"])
def test_shipped_decoders_agree_with_autograd(name, monkeypatch):
    prompt = sl.sample(n=53, seed=1)
    queries = prompt.x[:12]
    expected = autograd(sl.load(name, dtype="float64"), prompt.x, prompt.y, queries)
    monkeypatch.setattr(torch.autograd, "grad", None)  # the tuned path needs no autograd
    for dtype, tolerance in (("float64", 1e-9), ("float32", 1e-4)):
        got = sl.jacobian(sl.load(name, dtype=dtype), prompt.x, prompt.y, queries)
        assert np.abs(got - expected).max() <= tolerance * np.abs(expected).max()


@given(
    seed=st.integers(0, 99),
    n=st.sampled_from([1, 2, 15, 16, 17, 33, 100]),
    q=st.sampled_from([1, 3, 20]),
    d=st.integers(1, 3),
    depth=st.integers(1, 3),
    heads=st.sampled_from([1, 2, 4]),
    bias=st.booleans(),
    frequencies=st.sampled_from([0, 2]),
)
def test_any_shape_agrees_with_autograd(seed, n, q, d, depth, heads, bias, frequencies):
    learner = random_learner(
        seed, d=d, depth=depth, width=8, heads=heads, attention_bias=bias, frequencies=frequencies
    )
    rng = np.random.default_rng(seed)
    x, y, queries = rng.normal(size=(n, d)), rng.normal(size=n), rng.normal(size=(q, d))
    got = sl.jacobian(learner, x, y, queries)
    np.testing.assert_allclose(got, autograd(learner, x, y, queries), atol=1e-11)


def test_df_curve_is_the_trace_on_each_prefix_in_the_order_asked():
    learner, prompt = random_learner(0, depth=3, width=8, heads=2), sl.sample(n=50)
    lengths = [17, 1, 50, 16, 17, 33]
    expected = [
        np.trace(autograd(learner, prompt.x[:k], prompt.y[:k], prompt.x[:k])) for k in lengths
    ]
    np.testing.assert_allclose(sl.df_curve(learner, prompt.x, prompt.y, lengths), expected)
    whole = sl.df_curve(learner, prompt.x, prompt.y)
    np.testing.assert_allclose(whole[np.array(lengths) - 1], expected)


def test_pullback_agrees_with_autograd_across_batches():
    learner, generator = random_learner(1, depth=2, width=8, heads=2), torch.Generator()
    x, y, queries, weights = (
        torch.randn(shape, generator=generator, dtype=torch.float64)
        for shape in [(15, 40, 1), (15, 40), (15, 7, 1), (15, 7)]
    )
    torch.testing.assert_close(
        learner.pullback(x, y, queries, weights),
        Derivatives.pullback(learner, x, y, queries, weights),
    )


def test_many_queries_are_split_without_changing_the_answer(monkeypatch):
    learner, prompt = random_learner(2, depth=2, width=8, heads=2), sl.sample(n=20)
    monkeypatch.setattr(decoder, "SCORES", 140)
    expected = autograd(learner, prompt.x, prompt.y, prompt.x)
    np.testing.assert_allclose(sl.jacobian(learner, prompt.x, prompt.y), expected, atol=1e-12)


def test_eight_threads_get_the_answers_of_one():
    def answers(seed):
        prompt = sl.sample(n=30 + seed % 3, seed=seed)
        x, y = prompt.x, prompt.y
        study = sl.sure_study("depth-2", problems=1, draws=3, n=12, seed=seed)
        return sl.jacobian("depth-8", x, y), sl.df_curve("depth-4", x, y), study.to_numpy()

    alone = [answers(seed) for seed in range(16)]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(answers, range(16))), alone)


def test_answers_are_ordinary_tensors():
    prompt, learner = sl.sample(n=8), sl.load("depth-1")
    x, y = torch.tensor(prompt.x).float(), torch.tensor(prompt.y).float()
    jacobian = learner.jacobian(x, y, x).mul_(2)
    labels = y.clone().requires_grad_()
    (jacobian @ labels).sum().backward()
    torch.testing.assert_close(labels.grad, jacobian.sum(0))
