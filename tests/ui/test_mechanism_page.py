import pytest
from pages_support import open_page

TRAINED = {"depth": 1, "n": 8}


@pytest.mark.parametrize(
    ("view", "says"),
    [
        ({"learner": "constructed-ridge:steps=40", "n": 8, "last": 2, "layers": "2"}, "1 to 2"),
        (TRAINED | {"part": "Attention", "query": 0.3}, "like J** here"),
        (TRAINED | {"part": "Heads", "heads": "L1H2;L1H4"}, "Without L1H2 and L1H4"),
        (TRAINED | {"part": "Probes", "tokens": "context"}, "log noise level"),
    ],
    ids=["Layers", "Attention", "Heads", "Probes"],
)
@pytest.mark.slow
def test_each_figure_is_recomputed_by_its_code(view, says):
    page = open_page("mechanism.py", **view)
    assert says in page.text
    page.check_exports()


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


def test_the_depth_slider_stays_in_its_family_and_old_links_in_theirs():
    page = open_page("mechanism.py", learner="linear-attention-1", part="Attention")
    assert page.slider("Depth").options == ["1", "2", "4"]
    page.slider("Depth").set_value(4)
    assert "'linear-attention-4'" in page.run().exports["attention"][1]
    assert (
        "'depth-2'"
        in open_page("mechanism.py", depth=2, n=4, part="Attention").exports["attention"][1]
    )
