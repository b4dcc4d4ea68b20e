"""Links made with release 0c525d0 open the same page, and keep every parameter."""

from urllib.parse import parse_qsl

import pytest
from pages_support import open_page

PROMPT = "n=12&noise=0.3&seed=4"
LINKS = [
    ("tour.py", "step=1&point=3&edits=move_3_0.5~add_0.1_2~remove_4&present=1"),
    ("tour.py", "step=2&query=0.5"),
    ("tour.py", "step=5&terms=3"),
    ("tour.py", "step=7&layers=3"),
    ("kernels.py", f"depth=2&query=0.5&{PROMPT}"),
    ("kernels.py", f"learner=spline:df=6&task=curves&{PROMPT}"),
    ("linearity.py", f"learner=bayes&{PROMPT}"),
    ("degrees_of_freedom.py", f"learner=bayes&prompts=2&{PROMPT}"),
    ("risk.py", f"learner=bayes&{PROMPT}"),
    ("compare.py", f"learner=bayes&beside=knn;spline&tune=gcv&detail=locality&{PROMPT}"),
    ("training.py", "depth=1"),
    ("algorithm_selection.py", "experiment=noise-small&prompts=50"),
    ("constructions.py", "construction=lasso&steps=4&penalty=0.1&d=3&layer=2&head=2"),
    ("constructions.py", "construction=logistic&steps=3&heads=16&conditioning=10"),
    ("constructions.py", "view=guarantees&study=gate"),
    ("mechanism.py", "depth=1"),
    ("your_data.py", ""),
    ("your_checkpoint.py", ""),
    ("your_training.py", ""),
]


@pytest.mark.slow
@pytest.mark.parametrize(("file", "query"), LINKS)
def test_a_link_keeps_its_parameters(file, query):
    asked = dict(parse_qsl(query))
    page = open_page(file, **asked)
    held = {name: page.app.query_params.get(name) for name in asked}
    assert {name: v[0] if isinstance(v, list) else v for name, v in held.items()} == asked
    assert page.app.title
