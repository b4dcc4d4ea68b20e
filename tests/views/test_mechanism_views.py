"""The views of a transformer's inside: each sentence against the data of its figure."""

import numpy as np
import pytest
from mechanism_support import Shrinker, random_network
from views_support import ask

import smootherlab as sl
from smootherlab.formatting import plus_minus

RIDGE = "constructed-ridge:steps=3"
TWO_NOISES = "linear:d=2,noise=0.05+linear:d=2,noise=1"

pytestmark = pytest.mark.filterwarnings("ignore:.*no task of its own")


def test_the_constructed_ridge_reads_as_gradient_steps():
    assert "Layer ℓ is ℓ gradient steps at 3 of 4" in ask("layer-algorithms", RIDGE, n=12).finding


def test_a_layers_kernel_has_the_df_and_risk_of_the_curves():
    setting = {"n": 6, "task": "linear:d=2", "last": 2}
    table = ask("readouts", "constructed-ridge:steps=40", **setting).data
    assert table.layer.unique().tolist() == [1, 2]
    (row,) = table.query("layer == 2 and kind == 'bilinear'").itertuples()
    one = ask("layer-kernels", "constructed-ridge:steps=40", layer=2, **setting)
    assert np.trace(one.figure.data[0].z) == pytest.approx(row.df)
    assert one.finding == f"After layer 2, df is {row.df:.1f} and the risk {row.risk:.3g}."


@pytest.mark.parametrize("d", [1, 2])
def test_each_panel_of_attention_has_the_correlation_of_its_points(d):
    model = random_network(d=d)
    data, figure, *_ = ask("attention", model, layer=2, row=3, query=0.3)
    titles = [f"{name}: r = {data[name].corr(data.J):.2f}" for name in ("L2H1", "L2H2")]
    assert [note.text for note in figure.layout.annotations] == titles
    table, _, finding, _ = ask("attention-correlations", model, row=3, query=0.3)
    best = table.correlation.abs().idxmax()
    assert (
        f"L{table.layer[best]}H{table['head'][best]}, with r = {table.correlation[best]:.2f}"
        in finding
    )


def test_the_costliest_head_is_the_one_switched_off_at_first():
    table, figure, finding, _ = ask("head-ranking", RIDGE, n=8)
    name, cost = figure.data[0].x[0], plus_minus(table.cost.max(), table.cost_se[0])
    assert f"Switching off {name} costs most" in finding and cost in finding
    without = ask("heads-off", RIDGE, n=8).finding
    assert without.startswith(f"Without {name},") and f"a clear rise ({cost})" in without


def test_heads_that_do_nothing_and_all_heads():
    assert "no clear change" in ask("heads-off", RIDGE, n=8, heads=[(1, 3)]).finding
    every = ask("heads-off", "depth-1", n=8, heads=[(1, head) for head in (1, 2, 3, 4)])
    assert not np.any(every.figure.data[1].z) and "a clear rise" in every.finding


def test_a_probe_reads_the_noise_and_its_push_lowers_df():
    assert (
        "can be read. The best layer is 1"
        in ask("probe", Shrinker(0.1), n=8, task=TWO_NOISES).finding
    )
    assert "lowers df" in ask("push", Shrinker(0.1), n=8, task=TWO_NOISES, layer=1).finding


@pytest.mark.parametrize("kind", ["readouts", "layer-algorithms", "attention", "head-ranking"])
def test_one_row_without_noise_still_draws(kind):
    assert ask(kind, random_network(d=1), n=1, noise=0).figure.data


def years(rng, n):
    x = rng.uniform(1900, 2000, n)
    return x, 500 + 40 * np.sin(rng.uniform(1, 4) * (x - 1950) / 50)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["readouts", "attention"])
def test_the_smoother_is_opened_on_a_users_prior(kind):
    assert ask(kind, "smoother", task=sl.prior(years, noise=5).bank, n=8).figure.data


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("readouts", {"readout": "cubic"}, "'linear' or 'bilinear'"),
        ("layer-kernels", {"layer": 2, "last": 1}, "was not read"),
        ("attention", {"layer": 3}, "at most 2"),
        ("heads-off", {"heads": "L1H1"}, "pairs"),
        ("head-ranking", {"heads": [1, 2]}, "pairs"),
    ],
)
def test_refusals(kind, options, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.figure(kind, random_network(), n=4, **options)
