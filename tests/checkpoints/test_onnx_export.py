"""What is saved is the model that was given, and our advice on exporting can be followed."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from modules_support import Kernel, RowsFirst, close, kernel_jacobian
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


class Cropping(Kernel):
    def __init__(self, most):
        super().__init__()
        self.most = most

    def forward(self, x, y, x_query):
        if x.shape[1] > self.most:
            x, y = x[:, -self.most :], y[:, -self.most :]
        return super().forward(x, y, x_query)


@slow
def test_a_file_accepts_only_the_lengths_at_which_it_is_the_module(saved):
    most = 170
    with pytest.warns(UserWarning, match=f"up to {most} rows"):
        learner = saved(Cropping(most))
    p = sl.sample(n=most + 1)
    close(sl.predict(learner, p.x[1:], p.y[1:]), sl.predict(Kernel(), p.x[1:], p.y[1:]), 1e-5)
    with pytest.raises(sl.InputError, match=f"at most {most} rows"):
        sl.predict(learner, p.x, p.y)


class Scaled(Kernel):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x, y, x_query):
        return super().forward(x, y, x_query) * self.factor(y, x_query)


@slow
@pytest.mark.parametrize(
    "factor",
    [lambda y, q: math.log(y.shape[1] + 1), lambda y, q: 1.0 if q.shape[1] < 200 else 2.0],
    ids=["length", "queries"],
)
def test_a_size_that_the_export_would_fix_is_refused(factor, saved, tmp_path):
    with pytest.raises(sl.InputError, match=r"torch.ones_like\(y\).sum\(1\).log\(\)"):
        saved(Scaled(factor))
    assert not list(tmp_path.iterdir())


@slow
def test_the_advice_on_sizes_gives_a_file_with_none_of_the_users_source(saved, tmp_path):
    def factor(y, x_query):
        log_n = torch.ones_like(y).sum(1).log()[:, None]
        return torch.cond(y.sum() > 1e6, lambda v: v.sin(), lambda v: v.clone(), (log_n,))

    learner = saved(Scaled(factor), max_n=16)
    close(sl.jacobian(learner, X, Y), math.log(12) * kernel_jacobian(X, Y), 1e-4)
    content = (tmp_path / "model.onnx").read_bytes()
    for private in (str(Path(__file__).parent), ".py", "lambda", "torch.cond"):
        assert private.encode() not in content


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.cell, self.out = kind(2, 4, batch_first=True), nn.Linear(4, 1)

    def forward(self, xs, ys):
        earlier = nn.functional.pad(ys, (1, 0))[:, :-1, None]
        return self.out(self.cell(torch.cat([xs, earlier], 2))[0])


@slow
@pytest.mark.parametrize("make", [lambda: Recurrent(nn.GRU), RowsFirst])
def test_other_architectures_are_saved(make, saved):
    torch.manual_seed(0)
    module = make()
    close(sl.jacobian(saved(module, max_n=16), X, Y), sl.jacobian(module, X, Y), 0.01)


def two_humps(fit):
    centres = torch.stack([fit - 1, fit + 2], -1)
    weights = dist.Categorical(logits=torch.zeros_like(centres))
    return dist.MixtureSameFamily(weights, dist.Normal(centres, 0.3))


def skewed(fit):
    return dist.TransformedDistribution(dist.Normal(fit, 0.5), [dist.ExpTransform()])


@slow
@pytest.mark.parametrize(
    "answer", [two_humps, skewed, lambda fit: {0.05: fit - 1, 0.5: fit, 0.95: fit + 2}]
)
def test_a_file_keeps_its_modules_spread(answer, saved):
    columns = ["fit", "lower", "upper"]
    got, wanted = (sl.intervals(m, X, Y) for m in (saved(Kernel(answer), max_n=12), Kernel(answer)))
    close(got[columns], wanted[columns], 1e-5)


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
@pytest.mark.parametrize(("module", "inputs"), [(EarlierSum(), 2), (Kernel(), 3)])
def test_the_advised_call_of_torchs_exporter_gives_a_file_that_opens(
    module, inputs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    x, y, x_query = torch.rand(2, 5, 1), torch.rand(2, 5), torch.rand(2, 3, 1)
    advice = re.search(r"torch\.onnx\.export.*", how_to_export(inputs))[0]
    names = {"xs": x, "ys": y, "x": x, "y": y, "x_query": x_query}
    exec(advice, {"torch": torch, "model": module.eval(), **names})
    close(sl.jacobian("model.onnx", X, Y), sl.jacobian(module, X, Y), 1e-4)
