"""The steps in front of `smoother`, each beside a fit that is spared the difficulty."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smootherlab as sl
from smootherlab.checkpoints import container
from smootherlab.learners.prepared.copies import originals

EXACT = sl.load("smoother", dtype="float64")


def wave(t):
    return np.sin(5 * t)


def season(t):
    return t + np.sin(20 * np.pi * t)


def table(curve=wave, n=120, others=0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 1 + others))
    f = curve(x[:, 0]) + x[:, 1:].sum(1)
    return x, f + 0.2 * rng.standard_normal(n), f


def error(x, y, f, x_query=None):
    return np.sqrt(np.mean((sl.predict("smoother", x, y, x_query) - f) ** 2))


def coverage(x, y, new_x, new_y):
    band = sl.intervals("smoother", x, y, new_x)
    return ((band.lower <= new_y) & (new_y <= band.upper)).to_numpy()


def messy(n=48):
    """A table that needs every step, with one label that is only partly discounted."""
    x, y, _ = table(lambda t: np.sin(14 * np.pi * t), n, others=1, seed=3)
    frame = pd.DataFrame({"t": 10 ** (6 * x[:, 0]), "z": x[:, 1], "kind": list("abc" * (n // 3))})
    frame.loc[[4, 9], "z"], frame.loc[11, "z"] = np.nan, 80
    y = y + np.arange(n) % 3
    y[5] = 1e4
    return frame, y


def test_a_stored_file_without_the_steps_is_the_bare_network(tmp_path):
    sl.save("smoother", tmp_path / "new.safetensors")
    tensors, header = container.read(tmp_path / "new.safetensors")
    del header["architecture"]["prepares"]
    container.write(tmp_path / "old.safetensors", tensors, header)
    x, y, f = table()
    names = ["smoother", tmp_path / "new.safetensors", tmp_path / "old.safetensors"]
    np.testing.assert_array_equal(sl.predict(names[0], x, y), sl.predict(names[2], x, y))
    y[0] = 1e4
    misses = [np.abs(sl.predict(name, x, y) - f).max() for name in names]
    assert misses[0] == misses[1] < 0.3 and misses[2] > 10


def test_idle_columns_and_copied_rows_change_nothing():
    x, y, _ = table(season)
    rounded = np.where(np.arange(120) % 2, 0.1 + 0.2, 0.3)
    rows = np.repeat(np.arange(120), 1 + np.arange(120) % 3)
    wide = np.c_[np.full(120, 5.0), x, rounded, 1.8 * x + 32]
    found = sl.intervals("smoother", wide[rows], y[rows], wide.astype(np.float32))
    np.testing.assert_allclose(found, sl.intervals("smoother", x, y), atol=1e-3)


@pytest.mark.parametrize("kind", ["classes", "counts", "mostly zero", "faithful", "mcycle"])
def test_labels_that_agree_by_chance_are_no_copies(kind):
    rng, x = np.random.default_rng(0), np.repeat(np.arange(6.0), 30)
    if kind in ("faithful", "mcycle"):
        x, y = pd.read_csv(sl.assets.ROOT / "samples" / f"{kind}.csv").to_numpy().T
    else:
        y = {
            "classes": 1.0 * (rng.random(180) < np.where(x > 2, 0.95, 0.05)),
            "counts": np.round(10 * x + 0.6 * rng.standard_normal(180)),
            "mostly zero": rng.exponential(size=180) * (rng.random(180) < 0.3),
        }[kind]
    assert kind == "mcycle" or originals(x[:, None], y) is None
    if kind == "mcycle":  # its x are tied, and it has no copies until it is doubled
        assert originals(np.tile(x, 2)[:, None], np.tile(y, 2)).max() >= len(y) - 2


def test_a_season_survives_other_columns():
    x, y, f = table(season, 160, others=3)
    alone = season(x[:, 0])
    assert error(x, y, f) < 1.5 * error(x[:, 0], y - f + alone, alone)


@pytest.mark.parametrize(("curve", "others"), [(wave, 0), (season, 0), (wave, 2)])
@pytest.mark.parametrize("size", [4, 1e200])
def test_wild_labels_are_set_aside(curve, others, size):
    x, y, f = table(curve, others=others)
    wild = y + size * np.r_[1, 1, -1, 2, 1, -2, np.zeros(114)]
    assert error(x, wild, f) < 1.5 * error(x, y, f)
    assert np.flatnonzero(EXACT.label_weights(x, wild) < 0.5).tolist() == list(range(6))


def test_a_label_loses_its_leverage_as_it_moves_away():
    x, y, _ = table(n=40)
    own = [sl.jacobian("smoother", x, y + move * np.eye(40)[3], x[3])[0, 3] for move in (0, 1e4)]
    assert own[0] > 0.05 and own[1] == 0


@pytest.mark.parametrize("width", [0.006, 0.02])
def test_a_narrow_peak_and_a_step_are_kept(width):
    x = np.linspace(0, 1, 200)[:, None]
    f = 8 * np.exp(-(((x[:, 0] - 0.3) / width) ** 2)) + 3 * (x[:, 0] > 0.7)
    y = f + 0.1 * np.random.default_rng(0).standard_normal(200)
    assert EXACT.label_weights(x, y).min() == 1


def test_a_peak_of_two_rows_is_kept_beside_labels_that_are_far_wilder():
    x = np.linspace(0, 1, 200)[:, None]
    y = x[:, 0] + 0.2 * np.random.default_rng(0).standard_normal(200)
    y[[100, 101]] += 2.5, 4
    y[5::20] += 500
    assert np.flatnonzero(EXACT.label_weights(x, y) < 0.5).tolist() == list(range(5, 200, 20))


def test_a_rare_class_is_no_mistake_and_its_probabilities_stay_probabilities():
    x, y = table()[0], 1.0 * (np.arange(120) < 2)
    assert EXACT.label_weights(x, y).min() == 1
    frame = pd.DataFrame({"x": x[:, 0], "kind": list("ab" * 60)})
    fit = sl.predict("smoother", frame, 1.0 * (x[:, 0] + np.arange(120) % 2 > 0.8))
    assert 0 <= fit.min() < 0.1 and 0.9 < fit.max() <= 1


@pytest.mark.parametrize("move", [lambda t: 10 ** (8 * t), lambda t: -(10 ** (8 * t)) + 3])
def test_x_over_eight_decades(move):
    x, y, f = table()
    assert error(move(x), y, f) < 1.5 * error(x, y, f)


def test_a_straight_line_over_eight_decades_stays_one():
    x, noise, _ = table(np.zeros_like)
    x = 10 ** (8 * x[:, 0])
    assert error(x, x / 1e6 + noise, x / 1e6) < 0.07


def test_a_far_x_bends_only_its_own_fit_and_may_be_on_the_line():
    x, y, f = table()
    typed = x * np.r_[100, np.ones(119)][:, None]
    assert error(typed, y, f) < 1.5 * error(x, y, f)
    assert error(typed, y - f + 2 * typed[:, 0], 2 * typed[:, 0]) < 0.07


@pytest.mark.parametrize("levels", [3, 30])
def test_categories_match_least_squares_and_a_new_level_gets_a_wide_interval(levels):
    (x, y, f), codes = table(lambda t: 2 * t, 240), np.arange(240) % levels
    effects = 2 * np.random.default_rng(1).standard_normal(levels)[codes]
    frame, y, f = pd.DataFrame({"x": x[:, 0], "shop": codes}), y + effects, f + effects
    form = np.c_[np.eye(levels)[codes], x]
    known = np.sqrt(np.mean((form @ np.linalg.lstsq(form, y)[0] - f) ** 2))
    typed = frame.astype({"shop": "category"})
    assert error(typed, y, f) < 1.3 * known
    band = sl.intervals("smoother", typed, y, pd.DataFrame({"shop": [0, 99], "x": 0.5}))
    assert abs(band.fit[1] - 1 - effects.mean()) < 0.2
    assert band.upper[1] - band.lower[1] > 2 * (band.upper[0] - band.lower[0])


@pytest.mark.parametrize("kind", ["category", float])
def test_a_rare_level_with_a_large_effect_is_no_mistake(kind):
    (x, y, f), rare = table(), np.arange(120) < 3
    frame = pd.DataFrame({"x": x[:, 0], "shop": np.where(rare, 2, np.arange(120) % 2)})
    assert error(frame.astype({"shop": kind}), y + 50 * rare, f + 50 * rare) < 0.2


def test_each_level_may_have_its_own_curve():
    (x, y, f), second = table(n=200), np.arange(200) % 2 == 1
    frame = pd.DataFrame({"x": x[:, 0], "kind": np.where(second, "b", "a")})
    assert error(frame, y - 2 * f * second, f - 2 * f * second) < 0.08


@pytest.mark.parametrize("others", [0, 2])
def test_gaps_beat_medians_and_widen_the_intervals(others):
    x, y, f = table(n=800, others=others)
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    filled = np.where(np.isnan(x), np.nanmedian(x[:200], 0), x)
    assert error(x[:200], y[:200], f, x) < error(filled[:200], y[:200], f, filled)
    covered, lacks = coverage(x[:200], y[:200], x[200:], y[200:]), np.isnan(x[200:, 0])
    assert covered[lacks].mean() > 0.8 and 0.84 < covered[~lacks].mean() < 0.96


@pytest.mark.parametrize("counts", [False, True])
def test_skewed_positive_labels_get_no_negative_bound(counts):
    x, y, f = table(n=600)
    y = np.random.default_rng(0).poisson(np.exp(f)) if counts else np.exp(f + 5 * (y - f))
    assert sl.intervals("smoother", x[:200], y[:200], x[200:]).lower.min() >= 0
    assert 0.85 < coverage(x[:200], y[:200], x[200:], y[200:]).mean() < 0.98


def assert_j_is_a_finite_difference(x, y):
    jacobian = sl.jacobian(EXACT, x, y)
    move = 1e-6 * np.random.default_rng(0).standard_normal(len(y))
    change = sl.predict(EXACT, x, y + move) - sl.predict(EXACT, x, y - move)
    np.testing.assert_allclose(2 * jacobian @ move, change, atol=1e-10)
    np.testing.assert_allclose(jacobian.sum(1), 1, atol=1e-6)


@pytest.mark.slow
def test_j_goes_through_every_step():
    frame, y = messy(72)
    rows = np.r_[np.arange(72), np.arange(20)]
    assert_j_is_a_finite_difference(frame.iloc[rows].reset_index(drop=True), y[rows])


def test_j_goes_through_a_partial_discount():
    x, y, _ = table(n=40)
    moved = (y + move * np.eye(40)[0] for move in np.arange(1, 3, 0.1))
    y = next(each for each in moved if EXACT.label_weights(x, each)[0] < 0.8)
    assert EXACT.label_weights(x, y)[0] > 0.05
    assert_j_is_a_finite_difference(x, y)


def test_a_query_is_answered_alone():
    frame, y = messy()
    odd = pd.DataFrame(
        {"t": [np.nan, -5, 1e9], "z": [0.5, np.nan, 0.5], "kind": ["new", None, "a"]}
    )
    together = sl.intervals(EXACT, frame, y, pd.concat([frame[:5], odd]))
    np.testing.assert_allclose(together[:5], sl.intervals(EXACT, frame, y, frame[:5]), atol=1e-8)


CELLS = st.sampled_from([0.0, 1.0, 2.5, -3.0, 1e-9, 1e9, np.nan])


@settings(max_examples=15)
@given(
    st.integers(1, 30), st.lists(st.lists(CELLS, min_size=1), min_size=2, max_size=4), st.booleans()
)
def test_any_small_table_gets_a_finite_fit(n, columns, typed):
    y, *x = (np.resize(column, n) for column in columns)
    frame = pd.DataFrame(np.transpose(x)).astype({0: "category" if typed else float})
    y = np.nan_to_num(y) + np.arange(n) % 3
    if np.ptp(y) and not np.isin(y, (0, 1)).all():
        band = sl.intervals("smoother", frame, y)
        assert (band.lower <= band.upper).all()
        assert band.fit.between(y.min() - np.ptp(y) - 1e-6, y.max() + np.ptp(y) + 1e-6).all()
