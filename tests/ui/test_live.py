"""What is sent ahead along a slider is what the page draws once the slider is there."""

import json

import numpy as np
import pytest
from pages_support import assert_alike, decoded, open_page


def sent(page, kind):
    data = [json.loads(part.proto.json) for part in page.app.get("bidi_component")]
    return [each for each in data if each.get("kind") == kind]


def moved(page, part, slider, position):
    """As the browser does it."""
    pack = sent(page, "packs")[0]["packs"][part["ahead"][slider]]
    root = [json.loads(part["content"]) if part["kind"] == "chart" else part["content"]]
    for path, values in json.loads(pack):
        node, (*parents, last) = root, [0, *path]
        for key in parents:
            node = node[key]
        value = decoded(values)[position]
        node[last] = value.item() if isinstance(value, np.generic) else value
    return root[0]


@pytest.mark.parametrize(
    ("file", "settings", "slider", "value", "position"),
    [
        ("kernels.py", {"n": 7}, "query", -0.93, 7),
        ("kernels.py", {"n": 7}, "depth", 2, 1),
        ("tour.py", {"step": 2, "n": 7, "learner": "bayes"}, "query", 0.5, 150),
        ("tour.py", {"step": 3, "n": 7}, "depth", 1, 0),
        ("tour.py", {"step": 7}, "layers", 40, 39),
    ],
)
def test_a_frame_sent_ahead_is_the_page_at_that_value(file, settings, slider, value, position):
    here, there = open_page(file, **settings), open_page(file, **settings, **{slider: value})
    parts = [[*sent(page, "chart"), *sent(page, "words")] for page in (here, there)]
    pairs = [(old, new) for old, new in zip(*parts, strict=True) if slider in old["ahead"]]
    assert any(old["content"] != new["content"] for old, new in pairs)
    for old, new in pairs:
        assert new["at"][slider] == position
        wanted = json.loads(new["content"]) if new["kind"] == "chart" else new["content"]
        assert_alike(moved(here, old, slider, position), wanted, new["name"])


def test_frames_of_another_prompt_cannot_be_taken_for_these():
    digests = [
        set(sent(open_page("kernels.py", n=7, seed=seed), "packs")[0]["packs"]) for seed in (0, 1)
    ]
    assert digests[0] and not digests[0] & digests[1]
