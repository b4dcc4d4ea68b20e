"""Every slider of every page, pushed to both ends in Chromium."""

import pytest

PAGES = [
    "/?depth=1",
    "/kernels?depth=1",
    "/linearity?depth=1",
    "/degrees-of-freedom?learner=bayes&prompts=2",
    "/risk?depth=1",
    "/compare?depth=1&beside=",
    "/training?depth=1",
    "/selection?experiment=noise-small&prompts=50",
    "/constructions?steps=2",
    "/mechanism?depth=1&part=Attention",
    "/your-checkpoint?depth=1",
    "/your-training?steps=50",
]


@pytest.mark.parametrize("path", PAGES)
def test_both_ends_of_every_slider(tab, path):
    tab.open(f"{path}&n=2")
    sliders = tab.page.locator("input[type=range]:not(details *)")  # those are folded away
    assert sliders.count() > 0
    index = 0
    while index < sliders.count():  # a slider may add or remove others
        slider = sliders.nth(index)
        for key, end in (("End", "max"), ("Home", "min")):  # each rests at its cheap end
            if float(slider.input_value()) != float(slider.get_attribute(end)):
                with tab.rerun():
                    slider.press(key)
            assert float(slider.input_value()) == float(slider.get_attribute(end))
            assert tab.faults == []
        index += 1
