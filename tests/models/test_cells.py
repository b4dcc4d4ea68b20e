"""The learned smoother: its symmetries, its J, its distribution and its edges."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import trapezoid

import smootherlab as sl
from smootherlab.models.cells.pilots import standard_columns
from smootherlab.models.cells.spectral import _spline_basis
from smootherlab.training.recipe import recipe_from
from smootherlab.training.trainer import Trainer

EXACT = sl.load("smoother", dtype="float64")


def table(d, n, seed=0):
    prompt = sl.sample(f"tables:d={d}", n=n + 3, noise=0.3, seed=seed)
    return prompt.x[:n], prompt.y[:n], prompt.x[n:]


@settings(max_examples=12)
@given(st.integers(1, 12), st.integers(3, 40), st.integers(0, 1000))
def test_neither_order_nor_units_matter(d, n, seed):
    (x, y, queries), rng = table(d, n, seed), np.random.default_rng(seed)
    rows, columns = rng.permutation(n), rng.permutation(d)
    scales, shifts = 10.0 ** rng.integers(-3, 4, d), rng.normal(0, 2, d)

    def moved(values):
        return (scales * (values + shifts))[:, columns]

    plain = sl.intervals(EXACT, x, y, queries)
    other = sl.intervals(EXACT, moved(x)[rows], 1000 * y[rows] + 5, moved(queries))
    np.testing.assert_allclose((other - 5) / 1000, plain, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("d", "n"), [(1, 40), (2, 17), (7, 20)])
def test_j_is_that_of_autograd_and_of_differences(d, n):
    x, y, queries = table(d, n)
    at = np.vstack([x, queries])
    jacobian = sl.jacobian(EXACT, x, y, at)
    tensors = [torch.tensor(part) for part in (x, y, at)]
    weights = np.random.default_rng(1).standard_normal(len(at))
    _, plain = torch.autograd.functional.vjp(
        lambda v: EXACT(tensors[0], v, tensors[2]), tensors[1], torch.tensor(weights)
    )
    np.testing.assert_allclose(weights @ jacobian, plain, atol=1e-9)
    move = 1e-5 * np.random.default_rng(0).standard_normal(n)
    change = sl.predict(EXACT, x, y + move, at) - sl.predict(EXACT, x, y - move, at)
    np.testing.assert_allclose(2 * jacobian @ move, change, atol=1e-9)
    np.testing.assert_allclose(sl.jacobian("smoother", x, y, at), jacobian, atol=2e-3)
    np.testing.assert_allclose(jacobian.sum(1), 1, atol=1e-8)


def test_eight_threads_get_the_same_j():
    tables = [table(1 + seed % 2, 24, seed) for seed in range(8)]
    alone = [sl.jacobian("smoother", *each) for each in tables]
    with ThreadPoolExecutor(8) as pool:
        together = pool.map(lambda each: sl.jacobian("smoother", *each), tables * 2)
    np.testing.assert_allclose(list(together), alone * 2, atol=1e-6)


def test_the_pilots_basis_is_that_of_the_smoothing_spline():
    x = torch.linspace(-1, 1, 30, dtype=torch.float64)[None, :, None] ** 3
    basis, eigenvalues = (
        part[0].numpy() for part in _spline_basis(x, standard_columns(x, 30) / 30**0.5, 30)
    )
    kept = eigenvalues / (eigenvalues + 0.01)
    y = np.zeros(30)
    spline = sl.jacobian(sl.load("spline", df=2 + kept.sum()), x[0], y)
    line = sl.jacobian("ols", x[0], y)
    np.testing.assert_allclose(line + (basis * kept) @ basis.T, spline, atol=1e-6)


def test_its_distribution_has_the_fit_as_its_mean():
    x, y, queries = table(3, 30)
    found = EXACT.distribution(*map(torch.tensor, (x, y, queries)))
    grid = np.linspace(found.quantile(1e-9).numpy(), found.quantile(1 - 1e-9).numpy(), 2001)
    density = np.array([found.log_density(torch.tensor(labels)).exp() for labels in grid])
    np.testing.assert_allclose(trapezoid(density, grid, axis=0), 1, atol=1e-4)
    mean = trapezoid(density * grid, grid, axis=0)
    np.testing.assert_allclose(mean, sl.predict(EXACT, x, y, queries), atol=1e-4)
    below = trapezoid(density * (grid < found.quantile(0.3).numpy()), grid, axis=0)
    np.testing.assert_allclose(below, 0.3, atol=0.02)


def test_its_intervals_follow_the_noise_along_x():
    rng = np.random.default_rng(0)
    x = rng.random(1400)
    y = np.sin(6 * x) + (0.05 + 0.5 * x) * rng.standard_normal(1400)
    band = sl.intervals("smoother", x[:400], y[:400], x[400:])
    width, left = band.upper - band.lower, x[400:] < 0.3
    assert width[x[400:] > 0.7].mean() > 2.5 * width[left].mean()
    covered = (band.lower <= y[400:]) & (y[400:] <= band.upper)
    assert 0.83 < covered[left].mean() < 0.97 and 0.83 < covered[~left].mean() < 0.97


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1.0], [3.0]),
        ([1, 2], [3, 5]),
        ([2, 2, 2, 2], [1, 2, 3, 4]),
        ([1, 2, 3, 4], [7, 7, 7, 7]),
        ([[1, 5], [2, 5], [3, 5], [4, 5]], [1, 2, 3, 5]),
        (np.eye(3, 12), [1, 2, 4]),
        ([0, 1, 2, 3, 1e9], [1e200, 2e200, 1e200, 3e200, 0]),
    ],
)
def test_a_degenerate_table_gets_a_fit_near_its_labels(x, y):
    fit, reach = sl.predict("smoother", x, y), np.ptp(y) + 1e-9
    assert min(y) - reach <= fit.min() and fit.max() <= max(y) + reach
    assert np.isfinite(sl.jacobian("smoother", x, y)).all()
    if np.ptp(y):  # equal labels show no noise, and get no interval
        band = sl.intervals("smoother", x, y)
        assert (band.lower <= band.upper).all()


def test_a_thirteenth_column_is_refused():
    with pytest.raises(sl.InputError, match="at most 12 columns"):
        sl.predict("smoother", np.eye(20, 13), np.arange(20))


def test_its_recipe_trains_and_the_file_opens(tmp_path):
    model = {"layout": "cells", "depth": 1, "width": 8, "hidden": 8}
    trainer = Trainer(recipe_from({"n": 24, "steps": 3, "task": "tables", "model": model}))
    prompt = table(4, 12)
    pilot = sl.predict(trainer.learner(), *prompt)
    while not trainer.finished:
        trainer.advance()
    sl.save(trainer.learner(), tmp_path / "cells.safetensors")
    fit = sl.predict(tmp_path / "cells.safetensors", *prompt)
    np.testing.assert_array_equal(fit, sl.predict(trainer.learner(), *prompt))
    assert 0 < np.abs(fit - pilot).max() < 0.5
