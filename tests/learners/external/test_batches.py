"""Modules with a batch axis, in both signatures, as their authors wrote them."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from modules_support import Causal, Kernel, RowsFirst, by_hand, close, kernel_jacobian, waves
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

import smootherlab as sl
from smootherlab.diagnostics import basic

TASK = sl.prior(waves, noise=0.2)
PROMPT = sl.sample(TASK, n=12)
X, Y = PROMPT.x, PROMPT.y
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("loaded", [True, False])
def test_a_sequence_model_has_the_jacobian_of_a_plain_loop(loaded):
    module = Causal()
    learner = sl.load(module) if loaded else module
    jacobian, curve = sl.jacobian(learner, X, Y), sl.df_curve(learner, X, Y, [1, 5, 12])
    fitted = sl.predict(learner, X, Y)
    assert module.training
    close(fitted, by_hand(module, X, Y)[0], 1e-5)
    close(jacobian, by_hand(module, X, Y)[1], 1e-5)
    close(curve, [by_hand(module, X[:k], Y[:k])[1].trace() for k in (1, 5, 12)], 1e-5)
    assert "causal" in str(sl.check(learner, X, Y))


@pytest.mark.parametrize(("n", "d", "q"), [(12, 1, 12), (3, 3, 3), (1, 1, 1), (4, 2, 1)])
@pytest.mark.parametrize("answer", [lambda f: f, lambda f: f[..., None], torch.squeeze])
def test_a_model_with_queries_at_sizes_that_could_be_confused(n, d, q, answer):
    prompt = sl.sample(f"linear:d={d}", n=n + q)
    x, y, queries = prompt.x[:n] / 3, prompt.y[:n], prompt.x[n:] / 3
    close(sl.jacobian(Kernel(answer), x, y, queries), kernel_jacobian(x, y, queries), 1e-5)


def test_load_finds_the_limits_of_a_module_and_takes_settings():
    learner = sl.load(Causal(d=3, longest=21), trained_n=16, name="mine", dtype="float64")
    found = sl.describe(learner)
    assert (found.d, found.trained_n, learner.traits.max_n, learner.label) == (3, 16, 20, "mine")
    assert sl.describe(sl.load(Kernel(), task=TASK)).d is None
    assert len(sl.sure_study(Causal(longest=9), 1, 2, task=TASK)) == 2
    with pytest.raises(sl.InputError, match="Did you mean 'trained_n'"):
        sl.load(Kernel(), train_n=3)


def test_a_module_of_unstated_width_is_resolved_on_its_first_prompt():
    module, prompt = Causal(), sl.sample("linear:d=3", n=6)
    module.embed_x = nn.Sequential(nn.AvgPool1d(3), module.embed_x)
    learner = sl.load(module)
    with pytest.raises(sl.InputError, match="dimension="):
        sl.check(learner)
    assert sl.check(sl.load(module, dimension=3)).autograd_agrees
    close(sl.jacobian(learner, prompt.x, prompt.y), by_hand(module, prompt.x, prompt.y)[1], 1e-5)


class ReadsAllLabels(Causal):
    def forward(self, xs, ys):
        return super().forward(xs, ys - ys.mean(1, keepdim=True))


class ReadsAllX(Causal):
    def forward(self, xs, ys):
        return super().forward(xs / xs.std(1, keepdim=True), ys)


@pytest.mark.parametrize(
    "module", [Causal(masked=False), Causal(read_at=1), ReadsAllLabels(), ReadsAllX()]
)
def test_a_model_that_looks_ahead_is_refused(module):
    for ask in (sl.load, lambda m: sl.degrees_of_freedom(m, X, Y), lambda m: sl.df_curve(m, X, Y)):
        with pytest.raises(sl.InputError, match="not causal"):
            ask(module)


def test_a_module_may_take_the_rows_before_the_batch():
    class Uncertain(RowsFirst):
        def forward(self, xs, ys):
            return torch.distributions.Normal(super().forward(xs, ys), 2 + xs[..., 0])

    class WithQueries(Kernel):
        def forward(self, *prompt):
            x, y, x_query = prompt
            return super().forward(x.transpose(0, 1), y.T, x_query.transpose(0, 1)).T

    weights = np.exp(-8 * (X - X.T) ** 2)
    wanted = weights / (weights.sum(1, keepdims=True) + 1)
    close(sl.jacobian(RowsFirst(), X, Y), wanted, 1e-9)
    close(sl.intervals(Uncertain(), X, Y).upper, wanted @ Y + 1.644854 * (2 + X[:, 0]), 1e-6)
    close(sl.jacobian(WithQueries(), X, Y), kernel_jacobian(X, Y), 1e-5)


def test_a_module_that_mixes_its_sequences_is_refused_for_its_axes():
    class Mixing(Causal):
        def forward(self, xs, ys):
            return super().forward(xs, ys - ys.mean(0))

    with pytest.raises(sl.InputError, match="batch_first=True"):
        sl.load(Mixing())


@pytest.mark.parametrize(
    "answer",
    [
        lambda fit: (fit, fit + 1),
        lambda fit: {"loss": None, "logits": fit[..., None]},
        lambda fit: SimpleNamespace(logits=fit),
    ],
)
def test_predictions_may_come_in_a_tuple_or_an_output_object(answer):
    close(sl.jacobian(Kernel(answer), X, Y), kernel_jacobian(X, Y), 1e-5)


def test_a_tuple_may_hold_the_predictions_or_the_declared_quantiles():
    assert sl.predict(lambda x, y, at: tuple(float(y.mean()) for _ in at), X, Y) == pytest.approx(
        [Y.mean()] * len(Y)
    )

    def with_spread(x, y, at):
        return (y.mean() + 0 * at).squeeze(), (0.3 + 0 * at).squeeze()

    assert sl.degrees_of_freedom(with_spread, X, Y) == pytest.approx(1)
    module = Kernel(lambda fit: (fit - 1, fit, fit + 1))
    found = sl.intervals(sl.load(module, quantiles=(0.1, 0.5, 0.9)), X, Y, level=0.8)
    fit = sl.predict(Kernel(), X, Y)
    close(found[["lower", "fit", "upper"]], np.c_[fit - 1, fit, fit + 1], 1e-5)


def test_logits_on_two_classes_are_not_taken_for_probabilities():
    with pytest.raises(sl.InputError, match=r"logits.sigmoid\(\)"):
        module = Kernel(lambda fit: SimpleNamespace(logits=8 * fit - 4))
        sl.predict(sl.load(module, binary=True), X, Y > 0)


def test_a_function_s_intervals_use_its_task_s_noise_only_in_its_units():
    learner = sl.load(lambda x, y, at: y.mean().expand(len(at)), task=sl.prior(waves, noise=0.9))
    own, given = (sl.intervals(learner, X, Y, noise=noise) for noise in (None, 0.9))
    close(own, given, 1e-9)
    wide = sl.intervals(learner, X, 1000 * Y)
    assert (wide.upper - wide.lower).min() > 1000 * Y.std()


def test_labels_with_a_last_axis_are_named_and_the_advice_works():
    def takes_a_column(x, y, x_query):
        return torch.bmm((-8 * (x_query - x.mT) ** 2).softmax(2), y.tanh())

    with pytest.raises(sl.InputError, match=r"^[^:]*\(b, n, 1\).*y = y\[..., None\]"):
        sl.jacobian(takes_a_column, X, Y)
    mended = sl.jacobian(lambda x, y, q: takes_a_column(x, y[..., None], q), X, Y)
    close(mended, kernel_jacobian(X, Y), 1e-9)


@pytest.mark.parametrize("training", [True, False])
def test_a_loaded_module_follows_further_training(training):
    learner = sl.load(module := Kernel().train(training))
    module.rate.data.zero_()
    close(sl.predict(learner, X, Y), np.full(12, np.tanh(Y).mean()), 1e-5)


@pytest.mark.parametrize("dtype", [None, "float64"])
def test_a_module_that_kept_its_last_result_is_still_run_without_dropout(dtype):
    class Keeping(Kernel):
        def forward(self, x, y, x_query):
            self.kept = [super().forward(x, y, x_query)]
            return nn.functional.dropout(self.kept[0], training=self.training)

    (module := Keeping())(torch.rand(2, 3, 1), torch.rand(2, 3), torch.rand(2, 3, 1))
    close(sl.jacobian(sl.load(module, dtype=dtype), X, Y), kernel_jacobian(X, Y), 1e-5)
    assert module.training


def test_no_cache_serves_a_module_its_results_from_before_training():
    learner = sl.load(module := Kernel(), task="legendre")
    before = sl.figure_data("bayes-tests", learner, n=6, prompts=4)
    module.rate.data.fill_(0.5)
    assert not before.equals(sl.figure_data("bayes-tests", learner, n=6, prompts=4))


def test_a_module_in_half_precision_has_the_j_of_its_weights():
    module = Causal().bfloat16()
    jacobian = sl.jacobian(module, X, Y)
    assert module.out.weight.dtype == torch.bfloat16
    close(jacobian, by_hand(module.float(), X, Y)[1], 1e-5)


def test_an_optional_third_argument_is_not_taken_for_the_queries():
    class WithIndices(Causal):
        def forward(self, xs, ys, inds=None):
            return super().forward(xs, ys)

    close(sl.jacobian(WithIndices(), X, Y), by_hand(Causal(), X, Y)[1], 1e-5)


def test_queries_and_prompts_that_affect_each_other_are_sent_alone():
    class Mixing(Kernel):
        def forward(self, x, y, x_query):
            return super().forward(x, y, x_query.mean(1, keepdim=True) + 0 * x_query) + y.mean()

    learner, wanted = sl.load(Mixing()), kernel_jacobian(X, Y) + 1 / 12
    close(sl.jacobian(learner, X, Y), wanted, 1e-5)
    fits = basic.predict_batch(learner, X, np.stack([Y, Y + 1]))
    close(fits[0], sl.predict(Kernel(), X, Y) + Y.mean(), 1e-5)


def test_a_function_that_runs_either_way_with_two_meanings_is_asked_which():
    def either(x, y, x_query):
        weights = (-8 * (x_query - x.mT) ** 2).softmax(-1)
        return (weights @ y.tanh()[..., None])[..., 0] * x.shape[1]

    with pytest.raises(sl.InputError, match=r"batched=True\) or batched=False"):
        sl.jacobian(either, X, Y)
    close(sl.jacobian(sl.load(either, batched=False), X, Y), kernel_jacobian(X, Y), 1e-9)
    close(sl.jacobian(sl.load(either, batched=True), X, Y), 12 * kernel_jacobian(X, Y), 1e-9)


def test_the_guard_finds_a_fault_that_shows_on_a_later_prompt():
    class Sometimes(Kernel):
        def forward(self, x, y, x_query):
            mean = y.mean(1, keepdim=True)
            return super().forward(x, y, x_query) + torch.where(mean > 0.9, mean.detach(), mean)

    class Peeks(Causal):
        def forward(self, xs, ys):
            return super().forward(xs, ys) + torch.where(ys > 5, ys, 0)

    learner, peeking = sl.load(Sometimes()), sl.load(Peeks())
    close(sl.jacobian(learner, X, Y), kernel_jacobian(X, Y) + 1 / 12, 1e-5)
    with pytest.warns(UserWarning, match="finite differences"):
        close(sl.jacobian(learner, X, Y + 2), kernel_jacobian(X, Y + 2) + 1 / 12, 5e-3)
        products = basic.pullback(learner, X, np.stack([Y, Y + 2]), np.ones((2, 12)))[1]
    close(products[1], kernel_jacobian(X, Y + 2).sum(0) + 1, 5e-3)
    sl.jacobian(peeking, X, Y)
    with pytest.raises(sl.InputError, match="not causal"):
        sl.jacobian(peeking, X, Y + 10)


@pytest.mark.parametrize("module", [Causal().eval(), Kernel().eval()], ids=["sequence", "queries"])
def test_the_batch_axis_is_used_and_the_full_checks_run_once(module):
    calls = []
    module.register_forward_pre_hook(lambda _, prompt: calls.append(len(prompt[0])))

    def count(work):
        calls.clear()
        work()
        return len(calls)

    learner = sl.load(module, task=TASK)
    assert count(lambda: sl.jacobian(learner, X, Y)) > 6
    assert count(lambda: sl.jacobian(learner, X, -Y)) <= 3 and calls[0] == 12
    assert count(lambda: sl.df_curve(learner, X, Y, [4, 8, 12])) <= 25
    assert count(lambda: sl.sure_study(learner, 1, 40, n=12, noise=0.2)) <= 40


def test_a_study_of_a_sequence_model_matches_one_call_at_a_time():
    module = Causal().eval()

    def one_prompt(x, y, x_query):
        ys = torch.cat([y, y[:1]]).float()[None]
        return torch.cat(
            [module(torch.cat([x, q[None]]).float()[None], ys)[:, -1] for q in x_query]
        )

    for study in (
        lambda model: sl.sure_study(model, 1, 3, n=5, task=TASK).df,
        lambda model: sl.evaluate(model, task=TASK, prompts=2, n=5, sequential=True).error,
    ):
        close(study(sl.load(module)), study(one_prompt), 1e-3)


def test_a_failure_names_both_ways_of_calling():
    with pytest.raises(sl.InputError, match=r"(?s)\(b, n, d\).*cannot be multiplied.*\(n, d\)"):
        sl.predict(lambda x, y, q: nn.Linear(3, 1).double()(q[:, :, :])[..., 0], X, Y)


class OnStandIn(torch.Tensor):
    """A tensor on a device that, like Apple's GPUs, has no float64."""

    def __new__(cls, values):
        assert values.dtype != torch.float64, "the device has no float64"
        layout = {"strides": values.stride(), "dtype": values.dtype, "device": "meta"}
        return cls._make_wrapper_subclass(cls, values.shape, **layout)

    def __init__(self, values):
        self.values = values

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise AssertionError("only inside StandIn")


class StandIn(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        there = []

        def unwrap(value):
            there.append(isinstance(value, OnStandIn))
            return value.values if there[-1] else value

        args, kwargs = tree_map(unwrap, (args, kwargs or {}))
        target = kwargs["device"].type if kwargs.get("device") else None
        result = operation(*args, **kwargs | ({"device": torch.device("cpu")} if target else {}))
        if any(there) and target == "cpu":
            assert result.dtype != torch.float64, "the device has no float64"
        if target == "meta" or (any(there) and target is None):
            return tree_map(lambda v: OnStandIn(v) if isinstance(v, torch.Tensor) else v, result)
        return result


def test_a_module_on_a_device_without_float64_keeps_its_gradients():
    module = Kernel().eval()
    del module.rate
    module.register_buffer("rate", OnStandIn(torch.tensor(8.0)))
    with StandIn(), warnings.catch_warnings(action="error"):
        close(sl.jacobian(module, X, Y), kernel_jacobian(X, Y), 1e-5)


@pytest.mark.parametrize("batched", [True, False])
def test_a_kink_beside_the_labels_is_not_taken_for_a_cut_gradient(batched):
    kink = np.nextafter(np.float32(Y[0]), np.float32(-np.inf)).item()

    def with_a_relu(x, y, x_query):
        x, y, x_query = (
            part.float() if batched else part.float()[None] for part in (x, y, x_query)
        )
        fit = Kernel()(x, y, x_query) + 0.02 * (y[:, :1] - kink).relu()
        return fit if batched else fit[0]

    learner = sl.load(with_a_relu, batched=batched)
    close(sl.jacobian(learner, X, Y), kernel_jacobian(X, Y, X) + 0.02 * np.eye(12)[0], 1e-5)
    assert "beside a kink" in str(sl.check(learner, X, Y))
