"""The views of several learners on one prompt."""

import re

import numpy as np
import pandas as pd
import pytest
from views_support import ask

import smootherlab as sl
from smootherlab.formatting import percent, share

pytestmark = pytest.mark.filterwarnings("ignore:.*no task of its own")
P = sl.sample(n=16)
KINDS = "scores bands leave-one-out side-by-side spectrum eigenvectors locality order hidden-df"


def test_scores_agree_with_the_single_functions():
    found = ask("scores", {"spline:df=4": "spline:df=4", "knn": "knn:k=gcv"}, n=16)
    table = found.data.set_index("learner")
    assert table.df["spline:df=4"] == pytest.approx(4)
    assert table.sure["Bayes"] == pytest.approx(sl.sure("bayes", P.x, P.y, 0.1))
    assert table.loss["Bayes"] == pytest.approx(np.mean((sl.predict("bayes", P.x, P.y) - P.f) ** 2))
    assert found.finding.endswith(f"that of {table.loss.idxmin()}.")
    assert "tuning" in [note.kind for note in found.data.attrs["remarks"]]


def test_a_users_rows_take_their_own_noise_and_names():
    x, y = pd.DataFrame({"dose": P.x[:, 0]}, index=range(2, 18)), pd.Series(P.y, range(2, 18))
    given, estimated = ask("scores", "ols", x, y, sigma=0.3), ask("scores", "ols", x, y)
    assert given.data.sure[0] == pytest.approx(sl.sure("ols", x, y, 0.3))
    assert "estimated" in estimated.caption and "estimated" not in given.caption
    assert ask("bands", "ols", x, y).figure.layout.xaxis.title.text == "dose"
    assert set(ask("side-by-side", "ols", x, y).data.label) == set(x.index)


def test_differences_and_shares_come_from_the_jacobians():
    J, S = (sl.jacobian(name, P.x, P.y) for name in ("knn:k=3", "bayes"))
    gaps = ask("side-by-side", "knn:k=3", n=16, differences=True).data
    np.testing.assert_allclose(gaps.weight, (J - S).ravel(), atol=1e-12)
    gap = share(np.sum((J - S) ** 2) / np.sum(J**2))
    assert ask("side-by-side", "knn:k=3", n=16).finding.endswith(f"Bayes {gap}.")


def test_a_long_table_is_thinned_to_the_same_rows_for_all():
    p = sl.sample(n=600)
    found = ask("side-by-side", ["ols", "knn"], p.x, p.y)
    assert len(found.data) == 2 * 256**2 and "refits to 256 rows" in found.caption


def test_order_matters_to_a_causal_network_alone():
    found = ask("order", ["depth-2", "ols"], n=12)
    assert "depth-2 varies by" in found.finding and "no difference to ols or Bayes" in found.finding


def test_a_learner_that_refuses_is_left_out_with_its_reason():
    found = ask("spectrum", {"ols": "ols", "spline": "spline"}, task="linear", n=8).data
    assert (
        set(found.learner) == {"ols", "Bayes"} and "spline is left out" in found.attrs["notes"][0]
    )


@pytest.mark.parametrize("kind", KINDS.split())
@pytest.mark.parametrize(
    ("learner", "setting"),
    [("bayes", {"n": 1}), ("bayes", {"noise": 0, "n": 6}), ("logistic", {"n": 12})],
)
def test_awkward_prompts_are_drawn_or_refused_for_a_stated_cause(kind, learner, setting):
    refusals = {("leave-one-out", 1): "Try more rows", ("hidden-df", 6): "without noise"}
    if cause := refusals.get((kind, setting["n"])):
        with pytest.raises(sl.InputError, match=cause):
            ask(kind, [learner, "knn:k=1"], **setting)
    else:
        assert ask(kind, [learner, "knn:k=1"], **setting).data.learner[0].startswith(learner)


@pytest.mark.parametrize(
    "name", ["adaptive", "bayes-mixture", "smoother", "encoder-classification"]
)
def test_each_sentence_states_the_numbers_of_its_figure(name):
    setting = {"learners": {name: name, "knn": "knn:k=3"}, "n": 10}
    match = ask("match", prompts=1, implied=False, **setting)
    bars = dict(zip(match.figure.data[0].y, match.figure.data[0].x, strict=True))
    assert f"leaves {share(match.figure.data[0].x[0])} of J" in match.finding

    matrices = ask("side-by-side", **setting)
    J, *others = (np.asarray(panel.z, float) for panel in matrices.figure.data)
    gaps = [share(np.sum((J - S) ** 2) / np.sum(J**2)) for S in others]
    assert re.findall(r"(?:over )?[\d.]+%", matrices.finding) == gaps
    if "reference" in bars:  # one gap has one size, on every page
        assert gaps[-1] == share(bars["reference"])
        assert f"{name} {gaps[-1]}" in ask("kernels", **setting).finding

    spectra, local = ask("spectrum", **setting), ask("locality", **setting)
    assert f"{name}: eigenvalues {spectra.figure.data[0].y[0]:.2f}" in spectra.finding
    assert f"asymmetry {np.linalg.norm(J - J.T) / np.linalg.norm(J):.2f}" in spectra.finding
    curve = local.figure.data[0]
    assert f"{name} {percent(np.interp(0.1, curve.x, curve.y))}" in local.finding
