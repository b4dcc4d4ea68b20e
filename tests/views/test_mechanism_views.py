"""The views of a transformer's inside: each sentence against the data of its figure."""

import re

import numpy as np
import pandas as pd
import pytest
from mechanism_support import NewtonSchulz, Shrinker, random_network
from views_support import ask

import smootherlab as sl
from smootherlab import work
from smootherlab.fingerprint import fingerprint
from smootherlab.formatting import number, plus_minus, share
from smootherlab.views.api import asked
from smootherlab.views.mechanism.heads import HEAD_RANKING

RIDGE = "constructed-ridge:steps=3"
TWO_NOISES = "linear:d=2,noise=0.05+linear:d=2,noise=1"

pytestmark = pytest.mark.filterwarnings("ignore:.*no task of its own")


def test_the_constructed_ridge_reads_as_gradient_steps():
    assert "Layer ℓ is ℓ gradient steps at 3 of 4" in ask("layer-algorithms", RIDGE, n=12).finding


def test_the_draft_of_the_filters_is_the_whole_models_final_curve():
    def whole(figure):
        return next(trace.y for trace in figure.data if trace.name == "whole model")

    with work.using(lambda jobs, draft: [jobs[0]()] if draft else [job() for job in jobs]):
        view, setting = asked("layer-filters", RIDGE, n=12)
        draft = view.figure(view.data(setting), setting)
    assert not any(trace.name.startswith("layer") for trace in draft.data)
    np.testing.assert_allclose(whole(draft), whole(ask("layer-filters", RIDGE, n=12).figure))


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


@pytest.mark.parametrize(
    "kind", ["readouts", "layer-algorithms", "layer-filters", "attention", "head-ranking"]
)
def test_one_row_without_noise_still_draws(kind):
    assert ask(kind, random_network(d=1), n=1, noise=0).figure.data


def test_each_layer_of_the_constructed_ridge_has_the_filter_of_that_many_steps():
    setting = {"task": "linear:d=4", "n": 12, "layer": 2}
    data, figure, finding, _ = ask("layer-filters", f"{RIDGE},rate=0.3,penalty=0", **setting)
    x = sl.sample("linear:d=4", n=12).x
    a, factors = np.linalg.eigvalsh(x.T @ x / 12)[::-1], data.set_index("series").factor
    np.testing.assert_allclose(figure.data[-1].x, a)
    np.testing.assert_allclose(factors["layer 3"], 1 - (1 - 0.3 * a) ** 3, atol=1e-6)
    ratio = figure.data[-1].y / (1 - (1 - 0.3 * a) ** 2)  # a read-out may rescale
    assert np.ptp(ratio) < 0.1 * ratio.mean()
    assert finding.startswith("Layer 2 is nearest to 2 gradient steps")


def test_the_tallest_bar_is_named_even_if_it_is_within_chance():
    columns = {"layer": [1, 2], "head": [4, 2], "cost": [0.5, 0.1], "cost_se": [0.4, 0.01]}
    finding = HEAD_RANKING.finding(pd.DataFrame(columns).assign(intact_risk=1.0), None)
    assert (
        "L1H4 costs most" in finding
        and "within chance; the largest clear rise is for L2H2" in finding
    )


def test_the_finding_says_why_no_layer_reaches_the_model():
    setting = {"task": "linear:d=2", "n": 6, "readout": "linear"}
    assert "first 1 of its 4 layers" in ask("readouts", RIDGE, last=1, **setting).finding
    assert (
        "not a linear function of the last"
        in ask("readouts", NewtonSchulz(), readout="linear", n=8).finding
    )


@pytest.fixture
def computed_once():
    results = {}

    def runner(jobs, draft):
        keys = [fingerprint((job.func, job.args, job.keywords)) for job in jobs]
        for key, job in zip(keys, jobs, strict=True):
            if key not in results:
                with work.using(lambda inner, draft: [each() for each in inner]):
                    results[key] = job()
        return [results[key] for key in keys]

    with work.using(runner):
        yield


@pytest.mark.slow
@pytest.mark.usefixtures("computed_once")
@pytest.mark.parametrize(
    ("name", "n"),
    [
        ("adaptive", 6),
        ("smoother", 16),
        ("encoder-classification", 10),
        ("linear-attention-4", 24),
    ],
)
def test_the_sentences_agree_with_what_is_drawn(name, n):
    table, figure, finding, _ = ask("readouts", name, n=n)
    *_, risks, whole = figure.data
    first = risks.x[np.argmax(risks.y <= 2 * whole.y[0])]
    assert finding.startswith(f"Layer {first} is the first within twice")
    assert f"from {number(risks.y[0])} to {number(risks.y[-1])}" in finding
    assert risks.y[-1] == pytest.approx(whole.y[0], rel=0.25)
    assert table.df.iloc[-1] == pytest.approx(table.attrs["model_df"], rel=0.15)

    _, figure, finding, _ = ask("layer-filters", name, n=n)
    *_, descent, newton, layer = figure.data
    kernel = ask("layer-kernels", name, n=n, layer=int(table.layer.max())).figure.data[0].z
    size = np.sum(np.square(kernel, dtype=float))
    left = [1 + np.sum((layer.y - each.y) ** 2 - layer.y**2) / size for each in (descent, newton)]
    assert share(min(left)) in finding and ("Neither" in finding) == (min(left) > 0.25)

    _, figure, finding, _ = ask("head-ranking", name, n=n)
    (bars,) = figure.data
    if (bars.y > bars.error_y.array).any():
        assert f"off {bars.x[np.argmax(bars.y)]} costs most" in finding
        assert plus_minus(bars.y[0], bars.error_y.array[0] / 2) in finding
    else:
        assert finding.startswith("No single head")
    _, figure, without, _ = ask("heads-off", name, n=n)
    assert f"Without {bars.x[0]}," in without
    assert all(f"{np.trace(J.z):.2f}" in without for J in figure.data[:2])

    _, figure, finding, _ = ask("attention-correlations", name, n=n)
    r = np.array(figure.data[0].z, float)
    assert finding.startswith(f"{np.sum(np.abs(r) >= 0.8)} of {r.size} heads")
    head, at = np.unravel_index(np.nanargmax(np.abs(r)), r.shape)
    assert f"L{at + 1}H{head + 1}, with r = {r[head, at]:.2f}" in finding

    if name == "adaptive":
        _, figure, finding, _ = ask("probe", name, n=n)
        assert f"best layer is {figure.data[0].x[np.argmax(figure.data[0].y)]}," in finding
        _, figure, finding, _ = ask("push", name, n=n)
        change = float(re.search(r"df changes by (\S+)", finding)[1])
        assert change == pytest.approx(figure.data[-1].y[-1] - figure.data[-1].y[0], rel=0.1)


def years(rng, n):
    x = rng.uniform(1900, 2000, n)
    return x, 500 + 40 * np.sin(rng.uniform(1, 4) * (x - 1950) / 50)


@pytest.mark.slow
def test_the_smoother_is_opened_on_a_users_prior():
    task = sl.prior(years, noise=5).bank
    assert 1900 < ask("attention", "smoother", task=task, n=8).figure.data[2].x[0] < 2000
    found = sl.readouts("smoother", task=task, n=8, prompts=60, layers=[4])
    np.testing.assert_allclose(found.table.risk, found.model_risk, rtol=0.25)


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
