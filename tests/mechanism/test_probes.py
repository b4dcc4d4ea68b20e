import numpy as np
import pytest
from mechanism_support import LAYOUTS, Shrinker, random_network

import smootherlab as sl
from smootherlab.learners.traits import Traits
from smootherlab.mechanism import probes
from smootherlab.views.mechanism.probes import PUSH

TWO_NOISES = "linear:d=2,noise=0.05+linear:d=2,noise=1"


def test_a_probe_finds_the_layer_and_the_direction_that_hold_the_noise():
    found = sl.probe(Shrinker(0.1), n=32, task=TWO_NOISES)
    embedding, layer = found.table.itertuples()
    assert layer.score == 1
    assert embedding.score == pytest.approx(0.5, abs=3 * embedding.score_se)
    # The coordinate takes two equally likely values, log(1/0.05) apart.
    np.testing.assert_allclose(found.direction(1), np.eye(100)[0] * np.log(20) / 2, atol=0.05)


def test_the_shuffled_control_is_at_chance_even_where_the_classes_form_clusters():
    for seed in range(4):
        row = sl.probe(Shrinker(0.1), n=32, task=TWO_NOISES, seed=seed).table.iloc[1]
        assert row.shuffled == pytest.approx(0.5, abs=3 * row.shuffled_se)


@pytest.mark.parametrize(("n", "error"), [(8, 1e-9), (30, 0.3)], ids=["exact", "random signs"])
def test_a_push_moves_df_by_the_known_amount_and_random_ones_barely(n, error):
    found = sl.probe(Shrinker(0.1), n=n, task=TWO_NOISES)
    table = found.push(1)
    ours = table[table.direction == "probe"]
    expected = -0.1 * 2 * found.direction(1)[0] * ours.amount  # least squares has 2 df
    assert (np.abs(ours.change - expected) <= 3 * ours.change_se + 1e-12).all()
    assert (ours.change_se < error * expected.abs().max()).all()
    assert (np.abs(ours.contrast - 2 * expected) <= 3 * ours.contrast_se + 1e-12).all()
    assert table.df[table.amount == 0].nunique() == 1
    assert "lowers df, well beyond random" in PUSH.finding(table, None)


def test_a_model_may_hold_the_noise_and_ignore_it():
    found = sl.probe(Shrinker(0.0), n=8, task=TWO_NOISES)
    table = found.push(1)
    assert found.table.score[1] > 0.95
    np.testing.assert_allclose(table.df, 1)
    assert "no clear effect" in PUSH.finding(table, None)


def test_a_range_of_noise_is_probed_by_regression_on_its_log():
    model = Shrinker(0.1)
    model.traits = Traits(dimension=1)
    found = sl.probe(model, n=64, task="curves")
    assert (found.measure, found.towards) == ("R²", "more noise")
    found = sl.probe(random_network(d=1), task="legendre-unknown-noise", layers=[0], prompts=200)
    assert found.table.score[0] < 2 * found.table.score_se[0]  # a query's embedding sees no label


def test_the_standard_error_of_r_squared_matches_its_spread():
    rng = np.random.default_rng(0)
    truths = rng.uniform(-1, 1, (400, 200, 1))
    scores = [[*probes._r_squared(t + 0.4 * rng.standard_normal(t.shape), t)] for t in truths]
    values, errors = np.transpose(scores)
    assert values.mean() == pytest.approx(1 - 0.16 * 3, abs=0.01)
    assert errors.mean() == pytest.approx(values.std(), rel=0.1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_context_shows_the_kind_of_label_before_any_attention(layout):
    model = random_network(layout, task="linear:d=2+classification:d=2")
    queries, context = (
        sl.probe(model, n=30, prompts=200, layers=[0], tokens=tokens).table.iloc[0]
        for tokens in ("queries", "context")
    )
    assert queries.score < 0.5 + 3 * queries.score_se
    assert context.score > 0.8


def test_a_range_of_noise_makes_any_task_vary():
    def slopes(rng, n):
        x = rng.standard_normal((n, 2))
        return x, x @ rng.standard_normal(2)

    for task in ("linear:d=2", sl.prior(slopes, noise=0.1)):
        found = sl.probe(Shrinker(0.1), n=32, task=task, noise=(0.05, 1), prompts=200)
        # The layer holds the log of a standard deviation on 30 df, whose variance is 1/60.
        expected = 1 - (1 / 60) / (np.log(20) ** 2 / 12)
        assert found.table.score[1] == pytest.approx(expected, abs=0.02)


def test_refusals():
    for noise in (0.1, (1, 0.1), (0, 1), (0.1, 0.2, 0.3)):
        with pytest.raises(sl.InputError, match="low < high"):
            sl.probe(random_network(), noise=noise)
    with pytest.raises(sl.InputError, match="no noise level"):
        sl.probe(random_network(), task="classification:d=2", noise=(0.1, 1))
    with pytest.raises(sl.InputError, match="nothing to find"):
        sl.probe(random_network())
    found = sl.probe(random_network(), task=TWO_NOISES, prompts=20, layers=[1])
    for call in (found.direction, found.push):
        with pytest.raises(sl.InputError, match="Choose from: 1"):
            call(2)
        with pytest.raises(sl.InputError, match="whole number"):
            call("last")
