"""Is it Bayesian? The conditions that a Bayes rule meets, as a table."""

from dataclasses import replace

import pandas as pd

from .. import work
from ..diagnostics.bayes import conditions, parts
from ..diagnostics.bayes.designs import for_regression
from ..diagnostics.bayes.results import BayesTests
from ..formatting import plus_minus
from ..settings import whole
from .setting import Setting
from .view import View
from .words import plain


def readable(data: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    """Without an exact rule to set beside the learner, that column is left out."""

    def written(value: float, error: float) -> str:
        return "0" if value < 1e-6 else plus_minus(value, error)

    shown = {
        "test": data.test,
        "result": data.result,
        "learner": list(map(written, data.value, data.standard_error)),
        data.attrs["beside"]: list(map(written, data.bayes, data.bayes_standard_error)),
        "what is measured": data.measure,
        "must hold for": data.holds_for,
    }
    return pd.DataFrame(shown).drop(
        columns=[data.attrs["beside"]] if data.bayes.isna().all() else []
    )


def tests_of(setting: Setting) -> BayesTests:
    """A task whose σ varies draws its own, since its Bayes rule is calibrated only then."""
    learner, rows, n = setting.learner, setting["rows"], conditions.usual_length(setting.learner)
    n = n if rows is None else whole(rows, "rows", least=2, most=2048)
    design = for_regression(learner, replace(setting.design, n=n))
    design = replace(design, noise=None) if design.task.known_noise is None else design
    prompts = whole(setting["prompts"], "prompts", least=4, most=10_000)
    return work.run(parts.tests_of, learner, design, prompts, rows is None)


def data(setting: Setting) -> pd.DataFrame:
    """`BayesTests.table`, with the rest of that result in `attrs`."""
    tests = tests_of(setting)
    table, names = (
        tests.table.copy(),
        ("headline", "qualifications", "gain", "beside", "n", "coverage_prompts"),
    )
    table.attrs = {name: getattr(tests, name) for name in names}
    table.attrs |= {"noise": tests.design.noise, "averaging": tests.averaging.to_dict("records")}
    return table


def finding(data: pd.DataFrame, setting: Setting) -> str:
    below = list(data.attrs["qualifications"])
    if data.attrs["gain"]:
        below += [data.attrs["gain"], "That learner is sl.order_averaged(learner)."]
    return f"**{plain(setting.name)}.** {plain(data.attrs['headline'])}\n\n{plain(' '.join(below))}"


def caption(data: pd.DataFrame, setting: Setting) -> str:
    prompts, more = setting["prompts"], data.attrs["coverage_prompts"]
    return (
        f"Means over {prompts} prompts of n = {data.attrs['n']}"
        + f" ({more} for the last two tests)" * (more != prompts)
        + ", with σ drawn from the task's range" * (data.attrs["noise"] is None)
        + ", ± one standard error. The first five are ideally 0, and a departure of 0.01 is "
        "enough to fail, so read its size too."
        + " This task has no known Bayes rule to set beside them."
        * bool(data.bayes.isna().all())
    )


BAYES_TESTS = View(
    "bayes-tests",
    data,
    None,
    finding,
    caption,
    options={"prompts": conditions.PROMPTS, "rows": None},
    table=readable,
    jacobians=lambda setting: 2 * setting["prompts"],
)
