"""Every slider of every page, pushed to both ends."""

from urllib.parse import parse_qsl

import pytest
from pages_support import open_page
from views_support import undefined_in

pytestmark = pytest.mark.slow

PAGES = {
    "tour.py": "depth=1",
    "kernels.py": "depth=1",
    "linearity.py": "depth=1&prompts=2",
    "degrees_of_freedom.py": "learner=bayes&prompts=2",
    "risk.py": "depth=1&problems=2",
    "stress.py": "learner=bayes&vary=signal&prompts=2",
    "compare.py": "depth=1&beside=",
    "prior.py": "learner=bayes",
    "training.py": "learner=adaptive",
    "algorithm_selection.py": "experiment=noise-small&prompts=50",
    "constructions.py": "steps=2",
    "mechanism.py": "depth=1&part=Attention",
    "your_training.py": "steps=50",
}


def sliders(page):
    return {slider.key: slider for slider in [*page.app.select_slider, *page.app.slider]}


@pytest.mark.parametrize("file", PAGES)
def test_both_ends_of_every_slider(file, few_bayes_prompts):
    page = open_page(file, n=2, **dict(parse_qsl(PAGES[file], keep_blank_values=True)))
    assert sliders(page)
    for key in sliders(page):
        for end in (-1, 0):  # each rests at its cheap end
            values = page.app.session_state["url_sliders"].get(key.removeprefix("control_"))
            if values and sliders(page)[key].value != values[end]:  # one may remove another
                sliders(page)[key].set_value(values[end])
                assert sliders(page.run())[key].value == values[end]
                assert not undefined_in(page.text)
