"""What is saved is the model that was given, and our advice on exporting can be followed."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from modules_support import close
from scipy import stats
from torch import distributions as dist
from torch import nn

import smootherlab as sl
from smootherlab.learners.external.graph import how_to_export
from smootherlab.learners.external.outputs import FromTorch
from smootherlab.learners.external.stored import PARAMETERS, StoredDistribution

PROMPT = sl.sample(n=12)
X, Y = PROMPT.x, PROMPT.y
slow = pytest.mark.slow


@pytest.fixture
def saved(tmp_path):
    def save(module, **settings):
        sl.save(sl.load(module, **settings), tmp_path / "model.onnx")
        return sl.load(tmp_path / "model.onnx")

    return save


class Mean(nn.Module):
    """A torch export takes seconds, so this is small, and each one tests several properties."""

    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def forward(self, x, y, x_query):
        return self.answer(y, x_query[..., 0])


def assert_same_spread(learner, module):
    columns = ["fit", "lower", "upper"]
    close(*(sl.intervals(each, X, Y)[columns] for each in (learner, module)), 1e-5)


def two_humps(fit):
    centres = torch.stack([fit - 1, fit + 2], -1)
    weights = dist.Categorical(logits=torch.zeros_like(centres))
    return dist.MixtureSameFamily(weights, dist.Normal(centres, 0.3))


def skewed(fit):
    return dist.TransformedDistribution(dist.Normal(fit, 0.5), [dist.ExpTransform()])


@slow
def test_a_file_keeps_a_mixture_and_accepts_only_lengths_at_which_it_is_the_module(saved):
    def cropping(y, at):
        return two_humps(at * (y[:, -170:] if y.shape[1] > 170 else y).mean(1, keepdim=True))

    with pytest.warns(UserWarning, match="up to 170 rows"):
        learner = saved(Mean(cropping), max_n=300)
    assert_same_spread(learner, Mean(cropping))
    p = sl.sample(n=171)
    close(sl.predict(learner, p.x[1:], p.y[1:]), p.x[1:, 0] * p.y[1:].mean() + 0.5, 1e-5)
    with pytest.raises(sl.InputError, match="at most 170 rows"):
        sl.predict(learner, p.x, p.y)


@slow
@pytest.mark.parametrize(
    ("odd", "longest"),
    [(lambda y: y.shape[1] % 150 == 0, 149), (lambda y: len(y[0]) in (201, 240), 200)],
)
def test_a_file_ends_before_a_single_length_at_which_the_module_differs(odd, longest, saved):
    module = Mean(lambda y, at: at * y[:, :1] * (2.0 if odd(y) else 1.0))
    with pytest.warns(UserWarning, match=f"up to {longest} rows"):
        assert saved(module, max_n=260).traits.max_n == longest


@slow
@pytest.mark.parametrize(
    "factor",
    [lambda y, at: math.log(y.shape[1] + 1), lambda y, at: 2.0 if at.shape[1] == 200 else 1.0],
    ids=["length", "queries"],
)
def test_a_size_that_the_export_would_fix_is_refused(factor, saved, tmp_path):
    with pytest.raises(sl.InputError, match=r"torch.ones_like\(y\).sum\(1\).log\(\)"):
        saved(Mean(lambda y, at: at * y[:, :1] * factor(y, at)), max_n=16)
    assert not list(tmp_path.iterdir())


@slow
def test_the_advice_on_sizes_gives_a_file_with_its_spread_and_none_of_the_source(saved, tmp_path):
    def answer(y, at):
        log_n = torch.ones_like(y).sum(1).log()[:, None]
        factor = torch.cond(y.sum() > 1e6, lambda v: v.sin(), lambda v: v.clone(), (log_n,))
        return skewed(at * y[:, :1] * factor)

    learner = saved(Mean(answer), max_n=12)
    close(sl.intervals(learner, X, Y).upper, 12 ** (X[:, 0] * Y[0]) * math.exp(0.822427), 1e-5)
    assert_same_spread(learner, Mean(answer))
    content = (tmp_path / "model.onnx").read_bytes()
    for private in (str(Path(__file__).parent), ".py", "lambda", "torch.cond"):
        assert private.encode() not in content


class Recurrent(nn.Module):
    """In torch's default layout, (n, b, …). These layers run only in float32."""

    def __init__(self, kind):
        super().__init__()
        self.cell = kind(2, 3)

    def forward(self, xs, ys):
        earlier = nn.functional.pad(ys, (0, 0, 1, 0))[:-1, :, None]
        fit = self.cell(torch.cat([xs, earlier], 2))[0][..., 0]
        return {0.05: fit - 1, 0.5: fit, 0.95: fit + 2}


@slow
@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_a_recurrent_module_is_saved_with_its_axes_and_its_quantiles(kind, saved, tmp_path):
    torch.manual_seed(0)
    learner = saved(module := Recurrent(kind), max_n=12)
    close(sl.jacobian(learner, X, Y), sl.jacobian(module, X, Y), 0.01)
    assert_same_spread(learner, module)
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()


class Branching(Recurrent):
    def __init__(self, odd):
        super().__init__(nn.GRU)
        self.odd = odd

    def forward(self, xs, ys):
        return super().forward(xs, ys)[0.5] + (1.0 if self.odd(ys) else 0.0)


@slow
def test_a_recurrent_module_that_branches_is_limited_or_refused(saved):
    with pytest.warns(UserWarning, match="up to 139 rows"):
        saved(Branching(lambda ys: len(ys) == 141), max_n=160)
    with pytest.raises(sl.InputError, match="no if on a size or a value"):
        saved(Branching(lambda ys: ys.max() > 50), max_n=12)


@pytest.mark.parametrize("family", PARAMETERS)
def test_every_family_is_rebuilt_from_its_parameters(family):
    values = [torch.tensor([0.3, 0.4]), torch.tensor([0.6, 0.9]), torch.tensor([2.0, 3.0])]
    given = getattr(dist, family)(**dict(zip(PARAMETERS[family], values, strict=False)))
    stored = StoredDistribution.of(given)
    rebuilt, labels = stored.rebuilt(stored.values(given)), given.sample()
    assert type(rebuilt) is type(given) and rebuilt.log_prob(labels).equal(given.log_prob(labels))


def test_another_distribution_is_rebuilt_from_its_quantiles():
    stored = StoredDistribution.of(given := skewed(torch.zeros(2)))
    rebuilt = FromTorch(stored.rebuilt(stored.values(given)), (2,), "it")
    for level in (0.025, 0.33, 0.9):
        close(rebuilt.quantile(level).numpy(), np.full(2, stats.lognorm(0.5).ppf(level)), 0.01)


class EarlierSum(nn.Module):
    def forward(self, xs, ys):
        return (ys.cumsum(1) - ys) / 10 + 0 * xs[..., 0]


@slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("module", "inputs"), [(EarlierSum(), 2), (Mean(lambda y, at: at * y.mean(1, keepdim=True)), 3)]
)
def test_the_advised_call_of_torchs_exporter_gives_a_file_that_opens(
    module, inputs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    x, y, x_query = torch.rand(2, 5, 1), torch.rand(2, 5), torch.rand(2, 3, 1)
    advice = re.search(r"torch\.onnx\.export.*", how_to_export(inputs))[0]
    names = {"xs": x, "ys": y, "x": x, "y": y, "x_query": x_query}
    exec(advice, {"torch": torch, "model": module.eval(), **names})
    close(sl.jacobian("model.onnx", X, Y), sl.jacobian(module, X, Y), 1e-4)


@slow
def test_a_recurrent_module_that_reads_a_value_is_refused_until_it_keeps_the_tensor(saved):
    class Scaled(nn.Module):
        def __init__(self, read):
            super().__init__()
            self.read, self.rows = read, nn.GRU(1, 1, batch_first=True)

        def forward(self, x, y, x_query):
            scale = self.read(y.abs().amax(1, keepdim=True).clamp(min=10))
            return scale * self.rows(x + (y / scale)[..., None])[0][:, -1] + 0 * x_query[..., 0]

    with pytest.raises(sl.InputError, match="Keep it as a tensor"):
        saved(Scaled(lambda scale: scale.max().item()), max_n=16)
    module = Scaled(lambda scale: scale)
    close(sl.predict(saved(module, max_n=16), X, 100 * Y), sl.predict(module, X, 100 * Y), 1e-3)
