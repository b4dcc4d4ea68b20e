"""Links that the user docs have shown open their page, and keep every parameter."""

from urllib.parse import parse_qsl

import pytest
from pages_support import open_page

LINKS = [
    ("tour.py", "learner=spline:df=6&edits=move_0_3&present=1"),
    ("tour.py", "step=2&learner=knn:k=5&n=40"),
    ("tour.py", "step=5&terms=8"),
    ("kernels.py", "depth=2&n=12&noise=0.3&seed=4"),
    ("kernels.py", "learner=spline:df=6&task=curves&n=12"),
    ("your_training.py", "terms=2"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("file", "query"), LINKS)
def test_a_link_keeps_its_parameters(file, query):
    asked = dict(parse_qsl(query))
    page = open_page(file, **asked)
    held = {name: page.app.query_params.get(name) for name in asked}
    assert {name: v[0] if isinstance(v, list) else v for name, v in held.items()} == asked
    assert page.app.title
