import pytest
from pages_support import open_page


@pytest.mark.slow
def test_a_learner_that_cannot_read_the_prompts_is_left_out_and_the_exports_give_the_data():
    view = {"experiment": "noise-small", "prompts": 50, "noise": 0.5}
    page = open_page("algorithm_selection.py", learner="depth-1", **view)
    assert "depth-1 cannot read prompts of d = 5" in page.text and not page.app.warning
    assert "At σ = 0.5" in page.text and len(page.charts) == 2
    page.check_exports()
