"""Every kind of learner on every page: it draws, or says plainly why it does not apply."""

import numpy as np
import pytest
import torch
from pages_support import open_page
from sklearn.tree import DecisionTreeRegressor

import smootherlab as sl
from smootherlab.loading import as_learner
from smootherlab.serving import OPTIONS, Offered

pytestmark = pytest.mark.filterwarnings("ignore:.*finite differences")

PAGES = [
    *("tour.py", "kernels.py", "linearity.py", "degrees_of_freedom.py", "risk.py", "compare.py"),
    *("training.py", "mechanism.py", "your_checkpoint.py"),
]
OUTSIDE = {
    "function": lambda x, y, x_query: torch.softmax(-torch.cdist(x_query, x), 1) @ y,
    "tree": DecisionTreeRegressor(max_leaf_nodes=2),
}
KINDS = [
    *("general", "encoder-classification", "decoder-task-mixed", "bayes-mixture"),
    *("lasso", "logistic", "spline:df=gcv", "constructed-ridge:steps=3", *OUTSIDE),
]
REASONS = ("binary labels", "no training log", "transformer")


@pytest.fixture(autouse=True)
def offered(monkeypatch):
    served = {name: Offered(as_learner(model), name) for name, model in OUTSIDE.items()}
    monkeypatch.setattr(OPTIONS, "learners", served)


@pytest.mark.parametrize("learner", KINDS)
@pytest.mark.parametrize("file", PAGES)
def test_a_page_draws_or_gives_its_reason(file, learner):
    page = open_page(file, learner=learner, n=8, prompts=2, beside="")
    refusals = " ".join(note.value for note in [*page.app.warning, *page.app.info])
    assert page.charts or any(reason in refusals for reason in REASONS), refusals


@pytest.mark.parametrize("learner", KINDS)
def test_the_report_takes_every_kind(learner):
    model = OUTSIDE.get(learner, learner)
    p = sl.sample(
        sl.describe(model).task or ("classification" if learner == "logistic" else "legendre"), n=9
    )
    report = sl.inspect(model, p.x, p.y)
    assert report.df == pytest.approx(sl.df_curve(model, p.x, p.y, [9])[0], rel=1e-3)
    np.testing.assert_allclose(report.fitted, sl.predict(model, p.x, p.y), atol=1e-5)
