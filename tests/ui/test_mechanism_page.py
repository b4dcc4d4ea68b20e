import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl
from smootherlab.formatting import plus_minus
from smootherlab.serving import OPTIONS

RIDGE = {"learner": "constructed-ridge:steps=3", "n": 12}
TRAINED = {"depth": 1, "n": 8}


@pytest.mark.slow
def test_the_constructed_ridge_reads_as_gradient_steps():
    page = open_page("mechanism.py", **RIDGE)
    assert "Layer ℓ is ℓ gradient steps** at 3 of 4" in page.text
    page.check_exports()


@pytest.mark.parametrize(
    "view",
    [
        TRAINED | {"readout": "linear", "layers": ""},
        TRAINED | {"part": "Attention", "query": 0.3},
        RIDGE | {"part": "Attention", "layer": 4, "row": 2},
        TRAINED | {"part": "Heads", "heads": "L1H2;L1H4"},
        TRAINED | {"part": "Probes", "n": 26, "tokens": "context"},
    ],
    ids=lambda view: view.get("part", "Layers"),
)
@pytest.mark.slow
def test_each_figure_is_recomputed_by_its_code(view):
    open_page("mechanism.py", **view).check_exports()


@pytest.mark.parametrize("part", ["Layers", "Attention", "Heads"])
@pytest.mark.slow
def test_one_row_without_noise_still_draws(part):
    page = open_page("mechanism.py", depth=1, n=1, noise=0, part=part)
    assert page.charts
    assert "nan" not in page.text


def test_a_deep_model_is_read_as_far_as_asked():
    page = open_page("mechanism.py", learner="constructed-ridge:steps=40", n=8, last=2)
    assert page.table("readouts").layer.unique().tolist() == [1, 2]


def test_the_costliest_head_is_the_one_switched_off_at_first():
    page = open_page("mechanism.py", **TRAINED, part="Heads")
    top = page.table("head-ranking").iloc[0]
    name = f"L1H{top['head']:.0f}"
    assert page.app.multiselect[0].value == [name]
    assert f"Switching off {name} costs most" in page.text
    assert page.text.count(plus_minus(top.cost, top.cost_se)) == 2


@pytest.mark.slow
def test_switching_off_every_head_leaves_no_influence():
    page = open_page("mechanism.py", **TRAINED, part="Heads", heads="L1H1;L1H2;L1H3;L1H4")
    assert not page.table("heads-off")["heads off"].any()
    assert "a clear rise" in page.text


@pytest.mark.parametrize(
    ("view", "reason"),
    [
        ({"learner": "bayes"}, "no layers or heads"),
        ({"learner": "constructed-logistic", "n": 8, "part": "Probes"}, "nothing to find"),
        ({"learner": "constructed-logistic", "n": 256, "part": "Heads"}, "more than the dashboard"),
    ],
)
def test_it_says_why_an_instrument_does_not_apply(view, reason):
    page = open_page("mechanism.py", **view)
    assert reason in page.text
    assert not page.charts


def years(rng, n):
    x = rng.uniform(1900, 2000, n)
    return x, 500 + 40 * np.sin(rng.uniform(1, 4) * (x - 1950) / 50)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["Layers", "Attention"])
def test_the_smoother_is_opened_on_a_users_prior(part, monkeypatch):
    monkeypatch.setattr(OPTIONS, "tasks", {"years": sl.prior(years, noise=5).bank})
    page = open_page("mechanism.py", learner="smoother", task="years", n=8, part=part)
    assert len(page.charts) >= 2
    assert "pilot fits" in page.text
    assert not page.app.warning
    assert "nan" not in page.text
