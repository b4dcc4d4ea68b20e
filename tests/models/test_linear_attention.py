"""Linear attention, and blocks without norms or MLPs."""

import numpy as np
import pytest
import torch
from mechanism_support import LAYOUTS, random_network
from views_support import ask

import smootherlab as sl
from smootherlab import catalog

BARE = {"attention": "linear", "norm": "none", "hidden": 0, "average": True}
PROMPT = sl.sample("linear:d=2", n=5)


@pytest.mark.parametrize("layout", ["encoder", "prefix"])
def test_a_layer_adds_the_mean_of_score_times_value(layout):
    model = random_network(layout, heads=1, **BARE)
    w = {name: weight.numpy() for name, weight in model.network.state_dict().items()}
    assert not [name for name in w if "norm" in name or "mlp" in name]
    tokens = np.r_[np.c_[PROMPT.x, PROMPT.y, np.ones(5)], [[0.3, -1, 0, 0]]]
    h = tokens @ w["embed.weight"].T + w["embed.bias"]
    h = np.r_[[w["start"]], h] if layout == "prefix" else h
    for layer in (0, 1):
        Q, K, V, O_ = (w[f"blocks.{layer}.{m}.weight"] for m in ("query", "key", "value", "out"))
        read = [h[:-1][: i + 1 if layout == "prefix" else None] for i in range(len(h))]
        means = [
            (rows @ K.T @ Q @ own) @ rows / len(rows) for own, rows in zip(h, read, strict=True)
        ]
        h = h + np.array(means) @ V.T @ O_.T / 8**0.5
    expected = w["read_out.weight"] @ h[-1] + w["read_out.bias"]
    np.testing.assert_allclose(sl.predict(model, PROMPT.x, PROMPT.y, [[0.3, -1]]), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "settings",
    [BARE, {"attention": "linear"}, {"norm": "none"}, {"hidden": 0}, {"hidden": 0, "norm": "post"}],
    ids=str,
)
def test_each_setting_has_the_jacobian_of_autograd_and_is_saved(layout, settings, tmp_path):
    model, (x, y) = random_network(layout, **settings), map(torch.tensor, (PROMPT.x, PROMPT.y))
    expected = torch.autograd.functional.jacobian(
        lambda v: model.network(x[None], v[None], x[None])[0], y
    )
    sl.save(model, tmp_path / "m.safetensors")
    np.testing.assert_allclose(sl.jacobian(sl.load(tmp_path / "m.safetensors"), x, y), expected)


def test_one_layer_is_a_gradient_step_at_the_best_rate():
    prompt = sl.sample("linear:d=8,noise=0.3", n=24, seed=5)
    J, step = sl.jacobian("linear-attention-1", prompt.x, prompt.y), prompt.x @ prompt.x.T / 24
    rate = np.vdot(J, step) / np.vdot(step, step)
    assert rate == pytest.approx(1 / (1 + 9 / 24 + 8 * 0.09 / 24), rel=0.03)
    assert np.sum((J - rate * step) ** 2) < 1e-3 * np.sum(J**2)


def test_risk_falls_with_depth_to_within_5_percent_of_bayes():
    study = {"task": "linear:d=8,noise=0.3", "n": 24, "prompts": 500}
    names = [*catalog.depth_family("linear-attention-2").values(), "bayes-linear:d=8,noise=0.3"]
    one, two, four, bayes = (sl.evaluate(name, **study).risk.mean() for name in names)
    assert one > two > four and four < 1.05 * bayes


def test_only_shipped_depths_form_a_family():
    assert catalog.depth_of("linear-attention-4") == 4
    assert not any(map(catalog.depth_family, ["linear-attention-8", "depth", "depth-3", ""]))


def test_its_divergence_on_a_few_rows_does_not_flatten_the_df_curve():
    data, figure, _, caption = ask("df", "linear-attention-4", prompts=4)
    assert data.df.abs().max() > 1e3 and "diverges" in caption
    assert np.ptp(figure.layout.yaxis.range) < 2 * 24
