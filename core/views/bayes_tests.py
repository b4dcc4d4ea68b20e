"""Is it Bayesian? The conditions that a Bayes rule meets, as a table."""

from dataclasses import replace

import pandas as pd

from .. import work
from ..diagnostics.bayes import conditions, parts
from ..diagnostics.bayes.designs import for_regression
from ..formatting import UNDEFINED, fixed
from ..settings import whole
from .setting import Setting
from .view import View
from .words import plain


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """`BayesTests.table` as people read it. Without a Bayes rule, that column is left out."""

    def written(value: float, error: float) -> str:
        if value < 0.0005 or pd.isna(value):
            return UNDEFINED if pd.isna(value) else "0"
        return f"{fixed(value, 3)} ± {fixed(error, 3)}"

    shown = {
        "test": table.test,
        "result": table.result,
        "learner": list(map(written, table.value, table.standard_error)),
        "Bayes rule": list(map(written, table.bayes, table.bayes_standard_error)),
        "what is measured": table.measure,
        "must hold for": table.holds_for,
    }
    return pd.DataFrame(shown).drop(columns=["Bayes rule"] if table.bayes.isna().all() else [])


def tests_of(setting: Setting) -> conditions.BayesTests:
    learner, rows = setting.learner, setting["rows"]
    n = (
        conditions.usual_length(learner)
        if rows is None
        else whole(rows, "rows", least=2, most=2048)
    )
    design = for_regression(learner, replace(setting.design, n=n))
    prompts = whole(setting["prompts"], "prompts", least=4, most=10_000)
    return work.run(parts.tests_of, learner, design, prompts)


def data(setting: Setting) -> pd.DataFrame:
    """`BayesTests.table`, with the rest of that result in `attrs`."""
    tests = tests_of(setting)
    n = tests.n
    table, averaging = tests.table.copy(), tests.averaging.to_dict("records")
    table.attrs = {"verdict": tests.verdict, "gain": tests.gain, "n": n, "averaging": averaging}
    return table


def finding(data: pd.DataFrame, setting: Setting) -> str:
    verdict, gain = f"**{plain(setting.name)}.** {data.attrs['verdict']}", data.attrs["gain"]
    return (
        f"{verdict}\n\n{gain} That learner is {plain('sl.order_averaged(learner)')}."
        if gain
        else verdict
    )


def caption(data: pd.DataFrame, setting: Setting) -> str:
    return (
        f"Means over {setting['prompts']} prompts of n = {data.attrs['n']}, ± one standard error. "
        "Any departure beyond rounding fails, so read its size too."
    ) + " This task has no known Bayes rule to set beside them." * bool(data.bayes.isna().all())


BAYES_TESTS = View(
    "bayes-tests",
    data,
    None,
    finding,
    caption,
    options={"prompts": conditions.PROMPTS, "rows": None},
    table=lambda data, setting: readable(data),
    jacobians=lambda setting: 2 * setting["prompts"],
)
