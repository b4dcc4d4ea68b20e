import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("parameters", "says"),
    [
        ({"steps": 4, "n": 8}, "Layer 3 of 5: gradient step"),
        ({"construction": "lasso", "d": 9, "n": 5, "steps": 4}, "5 training rows for 9 columns"),
        ({"construction": "logistic", "link": "probit", "steps": 3, "n": 1, "d": 1}, "under its"),
        ({"construction": "network", "steps": 2, "n": 6, "layer": 2}, "no bound applies"),
        ({"construction": "validation", "steps": 2, "n": 8, "conditioning": 5}, "held-out rows"),
        ({"construction": "validation", "steps": 1, "n": 1}, "none to hold out"),
        ({"learner": "constructed-label-test", "steps": 2, "n": 8}, "the gate is 1"),
        ({"construction": "label-test", "labels": "Gaussian", "steps": 2}, "the gate is 0"),
        ({"rate": 2, "steps": 5}, "above 2/L"),
        ({"conditioning": 100, "penalty": 0, "steps": 1, "layer": 0}, "condition number κ"),
        ({"view": "guarantees", "study": "gate"}, "exactly right"),
    ],
)
@slow
def test_the_page_draws_and_exports(parameters, says):
    page = open_page("constructions.py", **parameters)
    assert says in page.text
    assert not any(wrong in page.text for wrong in (" 1 steps", " 1 heads", "e+0", "nan", "-0.0"))
    page.check_exports()


def test_the_page_explains_divergence():
    page = open_page("constructions.py", rate=12)
    assert "gradient descent diverges" in page.text
    assert not page.charts


def test_a_lasso_that_stays_at_zero_says_why_and_its_advice_works():
    page = open_page("constructions.py", construction="lasso", d=2, steps=3)
    assert "w stays 0" in page.text
    page.slider("Penalty").set_value(0.01)
    assert "w stays 0" not in page.run().text
    assert page.table("iterates").to_numpy().any()


def test_the_default_lasso_selects_on_nearly_every_seed():
    page = open_page("constructions.py", construction="lasso", steps=3)
    d, n, penalty = (page.slider(name).value for name in ("Columns", "Context length", "Penalty"))
    prompts = (sl.sample(f"sparse:d={d},active=2", n=n, seed=seed) for seed in range(200))
    assert np.mean([np.abs(p.x.T @ p.y).max() / n > penalty for p in prompts]) > 0.97
    assert 0 < np.count_nonzero(page.table("iterates").iloc[-1]) < d


@slow
def test_a_diverging_background_prompt_is_left_out_and_counted():
    page = open_page("constructions.py", construction="validation", rate=1.5)
    table = page.table("selection")
    assert 0 < table.diverged.max() < 24
    np.testing.assert_allclose(table.filter(like="mean").sum(axis=1), 1)
    assert f"less up to {table.diverged.max()} on which descent diverges" in page.text
    assert "weights" in page.exports


@slow
def test_the_networks_bound_can_be_raised_as_advised():
    page = open_page("constructions.py", construction="network", steps=3, rate=5, n=8, bound=4)
    assert "raise the setting bound" in page.text
    page.slider("Bound").set_value(1024.0)
    assert page.run().charts


def test_the_costliest_sliders_are_refused_before_any_weights_are_written(monkeypatch):
    monkeypatch.delattr(type(sl.load("constructed-network")), "write")
    page = open_page("constructions.py", construction="network", steps=200, heads=64, d=24, n=128)
    assert "more than the dashboard gives" in page.text
    assert "sl.unroll" in page.app.code[0].value
