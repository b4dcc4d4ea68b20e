"""The contract of a learner, and awkward input, for every classical smoother."""

import numpy as np
import pytest
import torch

import smootherlab as sl
from smootherlab.learners.classical import maps

ANY_D = [
    "ols",
    "ols:intercept=false",
    "ridge",
    "ridge:intercept=true",
    "lasso:penalty=0.05",
    "lasso:intercept=true",
    "logistic",
    "logistic:intercept=true",
    "knn:k=3",
    "nadaraya-watson",
    "local-linear",
    "gp",
]
ONE_D = ["polynomial", "polynomial:degree=6,penalty=0.1", "spline"]
CHOSEN = [
    "ridge:penalty=gcv",
    "lasso:penalty=gcv",
    "logistic:penalty=gcv",
    "polynomial:degree=gcv",
    "polynomial:degree=8,penalty=gcv",
    "knn:k=gcv",
    "nadaraya-watson:bandwidth=gcv",
    "local-linear:bandwidth=gcv",
    "spline:df=gcv",
    "gp:noise=gcv",
]
EQUIVARIANT = ["ols", "knn:k=3", "nadaraya-watson", "local-linear", "gp", *ONE_D]


def prompt(spec, n=20, seed=0):
    rng, d = np.random.default_rng(seed), 1 if sl.load(spec).traits.dimension else 2
    x = rng.uniform(-1, 1, (n, d))
    y = np.sin(2 * x[:, 0]) + 0.3 * rng.normal(size=n)
    return x, 1.0 * (y > 0) if "logistic" in spec else y, rng.uniform(-1.2, 1.2, (4, d))


@pytest.mark.parametrize("spec", ANY_D + ONE_D)
def test_jacobian_is_the_derivative_by_every_route(spec):
    learner, (x, y, queries) = sl.load(spec), map(torch.tensor, prompt(spec))

    def fit(labels):
        return learner(x, labels, queries)

    steps = 1e-6 * torch.eye(len(y), dtype=torch.float64)
    expected = torch.stack([(fit(y + step) - fit(y - step)) / 2e-6 for step in steps], 1)
    for got in (
        learner.jacobian(x, y, queries),
        torch.autograd.functional.jacobian(fit, y),
        torch.func.jacrev(fit)(y),
    ):
        np.testing.assert_allclose(got, expected, atol=1e-7)
    if learner.traits.linear:
        np.testing.assert_allclose(torch.func.vmap(fit)(steps / 1e-6).T, expected, atol=1e-7)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("spec", [*ANY_D, *ONE_D, "spline:df=gcv"])
def test_batches_equal_a_loop(spec, shared):
    learner = sl.load(spec)
    parts = zip(*(prompt(spec, seed=seed) for seed in range(3)), strict=True)
    x, y, queries = (torch.tensor(np.stack(part)) for part in parts)
    if shared:
        x, queries = x[0].expand(3, -1, -1), queries[0].expand(3, -1, -1)
    weights = torch.tensor(np.random.default_rng(0).normal(size=(3, 4)))
    with torch.inference_mode():
        fits, products = learner.pullback(x, y, queries, weights)
    for i in range(3):
        one = x[i], y[i], queries[i]
        np.testing.assert_allclose(fits[i], learner(*one), atol=1e-11)
        np.testing.assert_allclose(products[i], weights[i] @ learner.jacobian(*one), atol=1e-11)


@pytest.mark.parametrize("spec", ANY_D + ONE_D)
def test_integer_and_single_precision_tensors(spec):
    learner, (x, y, queries) = sl.load(spec), prompt(spec)
    whole = [
        torch.tensor(v).round().long()
        for v in (9 * x, y if learner.traits.binary else 9 * y, queries)
    ]
    expected = learner(*(v.double() for v in whole))
    assert torch.equal(learner(*whole), expected)
    assert torch.equal(learner(*(v.float() for v in whole)), expected.float())


@pytest.mark.parametrize("spec", ANY_D + ONE_D + CHOSEN)
def test_row_order_does_not_matter_even_with_ties(spec):
    x, y, queries = prompt(spec, n=30)
    x, order = x.round(1), np.random.default_rng(1).permutation(30)
    expected = sl.predict(spec, x, y, queries)
    np.testing.assert_allclose(sl.predict(spec, x[order], y[order], queries), expected, atol=1e-5)


@pytest.mark.parametrize(("unit", "offset"), [(1, 2.0**40), (2.0**-600, 0), (2.0**600, 0)])
@pytest.mark.parametrize("spec", [*EQUIVARIANT, "spline:df=gcv", "local-linear:bandwidth=gcv"])
def test_offsets_and_units(spec, unit, offset):
    x, y, queries = prompt(spec)
    x, queries = (np.round(256 * v) for v in (x, queries))  # so that moving them is exact
    moved = sl.predict(spec, unit * x + offset, unit * y, unit * queries + offset) / unit
    tolerance = 1e-4 if "gcv" in spec else 1e-9
    np.testing.assert_allclose(moved, sl.predict(spec, x, y, queries), atol=tolerance)


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_penalties_follow_the_units(unit):
    for name in ("ridge", "lasso", "logistic"):
        x, y, _ = prompt(name)
        scaled = sl.load(name, penalty=0.05 * (unit if name == "lasso" else unit**2))
        expected = sl.predict(sl.load(name, penalty=0.05), x, y)
        np.testing.assert_allclose(sl.predict(scaled, unit * x, y), expected, atol=1e-10)


@pytest.mark.parametrize("level", [0.0, 1.0])
@pytest.mark.parametrize("spec", ANY_D + ONE_D + CHOSEN)
def test_constant_labels(spec, level):
    x, y, queries = prompt(spec)
    y = np.full_like(y, level)
    assert np.isfinite(sl.jacobian(spec, x, y)).all()
    if "intercept=true" in spec or spec.startswith(("knn", "nad", "local", "spline")):
        np.testing.assert_allclose(sl.predict(spec, x, y, queries), level, atol=1e-9)


@pytest.mark.parametrize("x", [[0.5], [0.5, 0.5], [0.0, 0.0], [0.0, 1.0], [2.0] * 8])
@pytest.mark.parametrize("spec", ANY_D + ONE_D + CHOSEN)
def test_next_to_no_data_is_fitted_or_refused_with_the_cause(spec, x):
    y = [1.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 1.0][: len(x)]
    too_few = {"knn:k=3": len(x) < 3, "spline:df=gcv": len(set(x)) < 2}
    if too_few.get(spec, spec in ("polynomial", "spline")):
        with pytest.raises(sl.InputError, match=r"distinct x|need 3 rows"):
            sl.predict(spec, x, y)
    else:
        assert np.abs(sl.predict(spec, x, y, [0.0, 0.7])).max() < 2
        assert -1e-9 <= sl.degrees_of_freedom(spec, x, y) <= len(set(x)) + 1e-9


def test_collinear_columns_do_not_count():
    x, y, queries = prompt("ols")

    def widened(v):
        return np.column_stack([v, v[:, 0], 0.1 * v[:, 0] - v[:, 1] + 1e9, np.full(len(v), 7.0)])

    assert sl.degrees_of_freedom("ols", widened(x), y) == pytest.approx(3)
    got = sl.predict("ols", widened(x), y, widened(queries))
    np.testing.assert_allclose(got, sl.predict("ols", x, y, queries), atol=1e-6)


@pytest.mark.parametrize("spec", ["lasso:penalty=0.01", "lasso:penalty=0", "logistic:penalty=0"])
def test_a_duplicate_column_changes_nothing(spec):
    x, y, _ = prompt(spec, n=60)
    twice = x[:, [0, 1, 0, 1, 1]]
    np.testing.assert_allclose(sl.predict(spec, twice, y), sl.predict(spec, x, y), atol=1e-10)
    np.testing.assert_allclose(sl.jacobian(spec, twice, y), sl.jacobian(spec, x, y), atol=1e-10)


def test_local_linear_on_a_line_in_the_plane():
    x, y, _ = prompt("spline")
    flat = sl.predict("local-linear:bandwidth=0.5", x * [3, 4], y)
    np.testing.assert_allclose(flat, sl.predict("local-linear:bandwidth=0.1", x, y), atol=1e-9)


@pytest.mark.parametrize("penalty", [1e-8, 1e-3])
def test_lasso_with_more_columns_than_rows_meets_its_optimality_conditions(penalty):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(15, 200)), rng.normal(size=15)
    weights = sl.predict(sl.load("lasso", penalty=penalty), x, y, np.eye(200))
    slopes, active = x.T @ (y - x @ weights) / 15 / penalty, weights != 0
    assert active.sum() == 15 and np.abs(slopes).max() < 1 + 1e-5
    np.testing.assert_allclose(slopes[active], np.sign(weights[active]), atol=1e-5)


def test_neighbours_tie_despite_rounding():
    y = np.arange(21.0) ** 2
    expected = sl.jacobian("knn:k=2", np.arange(21), y)
    for x in (np.linspace(-1, 1, 21), 1000 + 0.1 * np.arange(21)):
        np.testing.assert_array_equal(sl.jacobian("knn:k=2", x, y), expected)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([[-2], [-1], [0], [0], [1], [2]], [0, 0, 0, 1, 1, 1]),  # they touch
        ([[1, 0], [2, 0], [-1, 0], [3, 0], [1, 1]], [0, 1, 1, 0, 1]),  # one rare level is pure
        ([[1], [2], [3]], [1, 1, 1]),
    ],
)
def test_partial_separation_is_refused_unless_penalised(x, y):
    with pytest.raises(sl.InputError, match="separated"):
        sl.predict("logistic:penalty=0,intercept=true", x, y)
    assert sl.predict("logistic:penalty=1e-12,intercept=true", x, y)[-1] > 0.999


def test_classes_that_barely_overlap_are_fitted():
    x, y = np.array([-3, -2, -1, 1e-4, -1e-4, 1, 2, 3]), np.array([0, 0, 0, 0, 1, 1, 1, 1])
    assert x @ (y - sl.predict("logistic:penalty=0", x, y)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("n", [2, 5, 64])
def test_the_bayes_rule_is_a_polynomial_ridge(n):
    p, ridge = sl.sample(n=n), "polynomial:degree=4,penalty=0.09,domain=-1/1"
    expected = sl.jacobian("bayes:noise=0.3", p.x, p.y, [-1, 0.3, 2])
    np.testing.assert_allclose(sl.jacobian(ridge, p.x, p.y, [-1, 0.3, 2]), expected, atol=1e-10)


@pytest.mark.parametrize("spec", ["knn", "local-linear", "gp", "nadaraya-watson:bandwidth=gcv"])
def test_working_in_blocks_changes_nothing(spec, monkeypatch):
    x, y, _ = prompt(spec)
    expected = sl.jacobian(spec, x, y)
    monkeypatch.setattr(maps, "BLOCK", 60)
    np.testing.assert_allclose(sl.jacobian(spec, x, y), expected, atol=1e-7)
    np.testing.assert_allclose(sl.predict(spec, x, y), expected @ y, atol=1e-7)


def test_a_spline_on_many_rows_keeps_its_df_and_its_lines():
    x = np.random.default_rng(0).uniform(size=20_000)
    np.testing.assert_allclose(sl.predict("spline:df=30", x, 3 * x - 1), 3 * x - 1, atol=1e-9)
    assert sl.degrees_of_freedom("spline:df=30", x[:800], x[:800]) == pytest.approx(30, abs=1e-9)


@pytest.mark.parametrize("spec", ANY_D + ONE_D + CHOSEN)
def test_labels_and_files_give_the_learner_back(spec, tmp_path):
    learner = sl.load(spec)
    sl.save(learner, tmp_path / "smoother.safetensors")
    assert sl.load(learner.label) == learner == sl.load(tmp_path / "smoother.safetensors")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("ridge:penalty=-1", "at least 0"),
        ("knn:k=2.5", "whole number"),
        ("knn:k=99", "need 99 rows"),
        ("spline:df=1", "at least 2"),
        ("spline:df=aic", "'gcv'"),
        ("local-linear:bandwidth=0", "above 0"),
        ("polynomial:domain=1/0", "lower and a higher"),
        ("polynomial:degree=1000000000", "at most"),
        ("gp:noise=0,length_scale=5", "singular"),
        ("logistic", "binary labels"),
    ],
)
def test_bad_settings_name_the_cause(spec, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.predict(spec, *prompt("spline"))


def test_bad_tensors_name_the_cause():
    x, y, queries = map(torch.tensor, prompt("ols"))
    for spec, arguments, cause in [
        ("spline", (x, y, queries), "dimension 1"),
        ("ols", (x[:, 0], y, queries), r"x \(n, d\)"),
        ("ols", (x / 0, y, queries), "infinite"),
        ("ols", (x, y / 0, queries), "infinite"),
    ]:
        with pytest.raises(sl.InputError, match=cause):
            sl.load(spec)(*arguments)
