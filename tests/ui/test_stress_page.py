from pages_support import open_page


def test_the_prompt_is_that_of_the_chosen_value_and_the_exports_give_the_data():
    link = {"learner": "bayes", "beside": "polynomial", "n": 8, "prompts": 4}
    page = open_page("stress.py", vary="x_shift", at=1.5, **link)
    assert page.table("stress-fits").x.min() == 0.5 and not page.app.warning
    assert page.table("risk-curve").learner.nunique() == 2
    page.check_exports()
    page = open_page("stress.py", vary="condition", **link)
    assert "One column of x has no condition number" in page.text and len(page.charts) == 1


def test_a_click_on_a_log_axis_shows_a_prompt_there(tab):
    tab.open("/stress?learner=bayes&vary=signal&n=8&prompts=4")
    panel = tab.charts.first.locator(".nsewdrag").first.bounding_box()
    with tab.rerun():
        tab.page.mouse.click(panel["x"] + panel["width"] / 2, panel["y"] + 10)
    assert tab.page.url.endswith("at=1")
