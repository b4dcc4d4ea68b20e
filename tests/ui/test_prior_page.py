import pytest
from pages_support import open_page


def width(page):
    band = page.table("posterior")
    return (band.upper - band.lower).mean()


def test_the_band_narrows_with_more_rows_and_every_figure_exports(few_bayes_prompts):
    page = open_page("prior.py", learner="bayes")
    assert len(page.charts) == 6 and "It is the Bayes rule of a Gaussian prior" in page.text
    page.check_exports()
    wide = width(page)
    page.slider("Context length").set_value(32)
    assert width(page.run()) < wide / 4


@pytest.mark.slow
def test_a_noiseless_task_starts_with_some_noise_and_says_why_it_needs_it(few_bayes_prompts):
    link = {"learner": "bayes-linear:d=2", "task": "linear:d=2,noise=0.0"}
    page = open_page("prior.py", **link)
    assert page.slider("Noise").value == 0.1 and page.charts
    assert "Give a noise above 0" in open_page("prior.py", noise=0, **link).text


@pytest.mark.slow
def test_a_spline_opens_on_as_many_rows_as_it_needs(few_bayes_prompts):
    page = open_page("prior.py", learner="spline")
    assert page.slider("Context length").value == 8 and len(page.charts) == 6
