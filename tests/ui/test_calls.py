"""Exported Python stands alone, and gives what the page computed."""

import numpy as np
import pandas as pd

import smootherlab as sl
from smootherlab.tasks import Prompt
from smootherlab.ui import calls
from smootherlab.ui.calls import Call, Given
from smootherlab.views.plots import theme

SHIFT = 2.0


def shifted(values: np.ndarray) -> np.ndarray:
    return values + SHIFT


def figure_of(
    prompt: Prompt, learners: dict[str, "sl.Nothing"], limit: float = 1.0
) -> pd.DataFrame:
    """A comment stays."""
    fits = {name: shifted(sl.predict(m, prompt.x, prompt.y)) for name, m in learners.items()}
    return pd.DataFrame(fits).clip(upper=limit).assign(colour=theme.BLUE)


def test_a_function_is_exported_with_what_it_names_and_without_its_types(monkeypatch):
    for function in (shifted, figure_of):
        monkeypatch.setattr(function, "__module__", "smootherlab.ui.pages.example")
    learners = {"it's": Given(sl.load("bayes"), "'bayes'")}
    table = Call(figure_of, Call(sl.sample, "legendre", n=np.int64(5)), learners, limit=np.inf)
    code, namespace = calls.script(table=table), {}
    exec(code, namespace)
    prompt = sl.sample(n=5)
    np.testing.assert_allclose(
        namespace["table"]["it's"], sl.predict("bayes", prompt.x, prompt.y) + 2
    )
    pd.testing.assert_frame_equal(namespace["table"], table.result)
    assert "def figure_of(prompt, learners, limit=1.0):" in code and "A comment stays" in code
