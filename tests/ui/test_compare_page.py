import pytest
from pages_support import open_page

import smootherlab as sl
from smootherlab.formatting import share as written


def scores(page):
    return page.table("scores").set_index("learner")


@pytest.mark.slow
def test_by_default_the_classical_smoothers_match_the_first_learners_df():
    page, p = (
        open_page("compare.py", learner="depth-1", n=12, detail="order"),
        sl.sample(n=12),
    )
    table, df = scores(page), sl.degrees_of_freedom("depth-1", p.x, p.y)
    assert list(table.index) == ["depth-1", "spline", "knn", "Bayes"]
    assert table.df[["depth-1", "spline"]].tolist() == pytest.approx([df, df], rel=1e-4)
    assert len(page.charts) == 3 and len(page.app.table) == 1
    page.check_exports()


def test_the_headlines_estimator_leaves_the_same_share_side_by_side():
    page = open_page("compare.py", learner="averaging", task="linear", n=12, noise=0.5, beside="")
    table = page.table("match").set_index("family")
    typed, share = table.learner.iloc[0], written(table.unexplained.iloc[0])
    next(button for button in page.app.button if button.label.startswith("Put")).click()
    both = f"{typed} **{share}**, Bayes **{written(table.unexplained['reference'])}**"
    assert both in page.run().text


@pytest.mark.parametrize("rule", ["gcv", "sure"])
def test_typed_settings_are_kept_and_tuning_is_counted_or_confessed(rule):
    page = open_page("compare.py", learner="bayes", beside="spline:df=3;spline", tune=rule, n=16)
    p, table = sl.sample(n=16), scores(page)
    tuned = sl.tune("spline", p.x, p.y, rule, noise=0.1 if rule == "sure" else None)
    assert table.df[1:].tolist() == pytest.approx([3, tuned.df])
    assert table.sure["spline"] == pytest.approx(
        sl.sure("spline:df=gcv" if rule == "gcv" else tuned, p.x, p.y, 0.1)
    )
    assert ("holds that choice fixed" if rule == "gcv" else "is held fixed") in page.text


def test_a_learner_that_cannot_take_the_prompt_is_left_out_with_its_reason():
    page = open_page(
        "compare.py", learner="ols", task="linear", beside="spline;nonsense;ridge", n=12
    )
    assert list(scores(page).index) == ["ols", "ridge", "Bayes"]
    assert "spline is left out" in page.text and "nonsense is left out" in page.text
    assert "ridge is tuned by GCV instead" in page.text  # it cannot reach 6 df on 5 columns


def test_descent_and_newton_are_tuned_by_their_steps():
    page = open_page(
        "compare.py", learner="ridge", task="linear", n=12, beside="gradient-descent;newton"
    )
    table = scores(page)
    assert table.df[1:3].tolist() == pytest.approx([table.df["ridge"]] * 2, abs=0.4)
    assert table.label["newton"].startswith("newton:steps=")
