import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl


@pytest.mark.parametrize(
    ("parameters", "says"),
    [
        ({"learner": "constructed-label-test", "steps": 2, "n": 8, "head": 2}, "the gate is 1"),
        ({"view": "guarantees", "study": "gate"}, "exactly right"),
    ],
)
def test_the_page_draws_and_exports(parameters, says):
    page = open_page("constructions.py", **parameters)
    assert says in page.text
    page.check_exports()


def test_a_lasso_that_stays_at_zero_says_why_and_its_advice_works():
    page = open_page("constructions.py", construction="lasso", d=2, steps=3)
    assert "w stays 0" in page.text
    page.slider("Penalty").set_value(0.01)
    assert "w stays 0" not in page.run().text
    assert page.table("stream").w2.any()


def test_the_default_lasso_selects_on_nearly_every_seed():
    page = open_page("constructions.py", construction="lasso", steps=3)
    d, n, penalty = (page.slider(name).value for name in ("Columns", "Context length", "Penalty"))
    prompts = (sl.sample(f"sparse:d={d},active=2", n=n, seed=seed) for seed in range(200))
    assert np.mean([np.abs(p.x.T @ p.y).max() / n > penalty for p in prompts]) > 0.97
    assert 0 < np.count_nonzero(page.table("stream").filter(like="w").iloc[0]) < d


def test_the_networks_bound_can_be_raised_as_advised():
    page = open_page("constructions.py", construction="network", steps=3, rate=5, n=8, bound=4)
    assert "raise the setting bound" in page.text and not page.charts
    page.slider("Bound").set_value(1024.0)
    assert page.run().charts


def test_the_costliest_sliders_are_refused_before_any_weights_are_written(monkeypatch):
    monkeypatch.delattr(type(sl.load("constructed-network")), "write")
    page = open_page("constructions.py", construction="network", steps=200, heads=64, d=24, n=128)
    assert "more than the dashboard gives" in page.text
    assert "sl.figure" in page.app.code[0].value


def test_a_linked_construction_keeps_all_its_settings():
    page = open_page(
        "constructions.py", learner="constructed-lasso:steps=6,rate=0.25,penalty=0.07,d=3,n=9"
    )
    prompt = sl.sample("sparse:d=3,active=2", n=9)
    run = sl.unroll("constructed-lasso:steps=6,rate=0.25,penalty=0.07", prompt.x, prompt.y)
    assert "Steps done: 3 of 6" in page.text
    np.testing.assert_allclose(page.table("df-by-step").df, run.df)
    page.slider("Columns").set_value(2)
    assert "x3" not in page.run().table("stream")
    page = open_page("constructions.py", learner="constructed-ridge:steps=2,n=500", d=1)
    assert "up to n = 128, so it shows that in place of 500" in page.text
