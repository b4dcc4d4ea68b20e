"""The example files open. TabPFN and TabICL run where installed, with small random weights."""

import dataclasses
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import smootherlab as sl
from smootherlab.loading import from_command_line

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
PROMPT = sl.sample("legendre", n=12)
X, Y = PROMPT.x, PROMPT.y


@pytest.fixture(autouse=True)
def own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    ("name", "route"),
    [
        ("learner", "autograd"),
        ("attention", "autograd"),
        pytest.param("forest", "differences", marks=pytest.mark.slow),
    ],
)
def test_the_plain_examples(name, route):
    learner = from_command_line(f"{EXAMPLES}/my_model.py::{name}")
    assert sl.check(learner, X, Y).route == route
    np.testing.assert_allclose(sl.predict(learner, X, np.full(12, 3.0)), 3, rtol=1e-5)


def scrambled(model):
    """Some layers start at zero, which would leave the labels unread."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and "norm" not in name:
            torch.nn.init.normal_(weight, std=weight.shape[-1] ** -0.5, generator=generator)
    return model.state_dict()


def tabpfn_weights():
    from tabpfn.architectures import tabpfn_v2

    config = tabpfn_v2.TabPFNV2Config(
        emsize=32, nlayers=2, nhead=2, max_num_classes=0, num_buckets=64
    )
    state = scrambled(tabpfn_v2.get_architecture(config))
    state |= {
        "criterion.borders": torch.linspace(-4, 4, 65),
        "criterion.losses_per_bucket": torch.zeros(64),
    }
    return "tabpfn-v2-regressor.ckpt", {"config": dataclasses.asdict(config), "state_dict": state}


def tabicl_weights():
    from tabicl._model.tabicl import TabICL

    config = {"max_classes": 0, "num_quantiles": 99, "embed_dim": 16, "col_num_inds": 8}
    for part in ("col", "row", "icl"):
        config |= {f"{part}_num_blocks": 1, f"{part}_nhead": 2}
    saved = {"config": config, "state_dict": scrambled(TabICL(**config))}
    return "tabicl-regressor-v2-20260212.ckpt", saved


@pytest.mark.parametrize(
    ("package", "weights"), [("tabpfn", tabpfn_weights), ("tabicl", tabicl_weights)]
)
def test_a_tabular_foundation_model(package, weights, tmp_path, monkeypatch):
    pytest.importorskip(package, reason=f"{package} is not installed")
    name, saved = weights()
    torch.save(saved, tmp_path / name)
    monkeypatch.setenv(f"{package.upper()}_WEIGHTS", str(tmp_path))
    file = EXAMPLES / f"{package}_model.py"
    learner = from_command_line(f"{file}::learner")
    with pytest.warns(UserWarning, match="finite differences"):
        jacobian = sl.jacobian(learner, X, Y)
    model = runpy.run_path(str(file))["learner"]

    def fit(y):
        return model.fit(X, y).predict(X)

    np.testing.assert_allclose(sl.predict(learner, X, Y), fit(Y), atol=1e-5)
    beside = model.fit(X, Y).predict(X + 1e-6)  # a hash of the row would jump here
    np.testing.assert_allclose(beside, fit(Y), atol=1e-3)
    by_hand = np.stack([fit(Y + step) - fit(Y - step) for step in 0.01 * np.eye(12)], 1) / 0.02
    assert np.abs(jacobian - by_hand).max() < 0.01 * np.abs(by_hand).max()
    np.testing.assert_allclose(jacobian.sum(1), 1, atol=5e-3)  # both standardise the labels
