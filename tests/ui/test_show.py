"""What the route answers along a slider is what the page draws once the slider is there."""

import collections
import json
from unittest import mock
from urllib.parse import urlencode

import numpy as np
import pytest
from pages_support import assert_alike, decoded, open_page
from starlette.requests import Request

from smootherlab.ui.service import visits
from smootherlab.ui.show import page, route


def charts_on(file, **parameters):
    """As a new visitor sees them. AppTest gives every session the same id."""
    with mock.patch.dict(visits._BY_SESSION, clear=True):
        opened = open_page(file, **parameters)
    data = [json.loads(part.proto.json) for part in opened.app.get("bidi_component")]
    return [each for each in data if each.get("kind") == "chart"]


def asked(chart, positions, token=None, **query):
    query["parts"] = json.dumps({chart["id"]: positions})
    scope = {"type": "http", "query_string": urlencode(query).encode()}
    response = route.views(
        Request(scope | {"headers": [(b"x-visit", (token or chart["token"]).encode())]})
    )
    return json.loads(response.body) if response.status_code == 200 else response.status_code


def moved(chart, slider, position):
    """As the browser does it, from the changes that were sent ahead."""
    content = json.loads(chart["content"])
    for (*parents, last), values in asked(chart, chart["at"], along=slider)[chart["id"]]:
        node, value = content, decoded(values)[position]
        for key in parents:
            node = node[key]
        node[last] = value.item() if isinstance(value, np.generic) else value
    return content


@pytest.mark.parametrize(
    ("file", "settings", "slider", "there"),
    [
        ("kernels.py", {"n": 7}, "query", {"query": -0.93}),
        ("kernels.py", {"n": 7}, "depth", {"depth": 2}),
        ("kernels.py", {"n": 7}, "noise", {"noise": 0.3}),
        ("tour.py", {"step": 2, "n": 7, "learner": "bayes"}, "query", {"query": 0.5}),
        ("tour.py", {"step": 3, "n": 7}, "depth", {"depth": 1}),
        ("tour.py", {"step": 7}, "layer", {"layers": 40}),
    ],
)
def test_a_view_at_another_position_is_the_page_at_that_value(file, settings, slider, there):
    pairs = list(
        zip(charts_on(file, **settings), charts_on(file, **settings, **there), strict=True)
    )
    assert any(old["content"] != new["content"] for old, new in pairs)
    for old, new in pairs:
        wanted = json.loads(new["content"])
        assert_alike(asked(old, new["at"])[old["id"]], wanted, new["name"])
        if slider in old["ahead"]:
            assert_alike(moved(old, slider, new["at"][slider]), wanted, new["name"])


def test_a_request_reaches_only_what_its_own_visit_shows():
    ours, theirs = (charts_on("kernels.py", n=7, seed=seed)[0] for seed in (0, 1))
    assert asked(theirs, theirs["at"], token=ours["token"]) == {}
    assert asked(ours, ours["at"], token="guessed") == 403
    assert asked(ours, ours["at"] | {"n": 10**6}) == 400


def test_a_study_is_drawn_from_its_first_pieces_and_has_its_finding_only_when_whole(monkeypatch):
    class OneMoreEachTime:
        done = 0

        def __call__(self, jobs, *, draft):
            self.done += 1
            self.unfinished = self.done < len(jobs)
            return [job() for job in jobs[: self.done]]

    runners = collections.defaultdict(OneMoreEachTime)
    monkeypatch.setattr(page, "page_runner", lambda slot, patience: runners[slot])
    sent, real = [], page.mount
    monkeypatch.setattr(page, "mount", lambda *a, **k: (sent.append(a), real(*a, **k)))
    open_page("risk.py", learner="knn:k=2", n=8, problems=3)
    drafts = [json.loads(data["content"]) for _, name, data in sent if name == "sure"]
    assert [len(decoded(draft["figure"]["data"][0]["y"])) for draft in drafts] == [4, 40, 80, 120]
    assert [bool(draft["finding"]) for draft in drafts] == [False, False, False, True]
