"""What the user docs have shown keeps working: names, arguments, flags, prompts and numbers.

Add a line when the docs show something new. Changing a line needs an entry in CHANGELOG.md.
"""

import hashlib
import inspect
import json
from pathlib import Path

import numpy as np
import pytest

import smootherlab as sl
from smootherlab import cli
from smootherlab.assets import CHECKPOINTS

DATA = Path(__file__).parents[1] / "data"
RELEASE = json.loads((DATA / "release.json").read_text())

# name: how many arguments the docs give by position, and the keywords that they give
CALLS = {
    "Regressor": (0, "learner"),
    "attention": (4, ""),
    "bayes_tests": (1, "prompts"),
    "check": (3, ""),
    "construction_study": (1, ""),
    "covariance_df": (3, "noise"),
    "degrees_of_freedom": (3, ""),
    "describe": (1, ""),
    "df_curve": (3, ""),
    "estimate_noise": (2, ""),
    "evaluate": (1, "task prompts"),
    "explore": (1, "task"),
    "figure": (2, "query"),
    "implied_prior": (1, "noise"),
    "inspect": (3, "noise parts"),
    "intervals": (4, "level of"),
    "jacobian": (3, "x_query"),
    "leave_one_out": (3, ""),
    "linearity": (1, ""),
    "load": (1, "task trained_n step"),
    "match": (3, "problems task n noise"),
    "order_averaged": (1, ""),
    "pool_study": (0, ""),
    "predict": (3, "x_query"),
    "prior": (1, "noise"),
    "probe": (1, "noise n prompts"),
    "pushed": (3, ""),
    "rank_heads": (1, "n"),
    "read_table": (2, "lines missing header decimal dates encoding sheet"),
    "readouts": (1, "n layers"),
    "rescaled": (1, ""),
    "sample": (1, "n noise seed"),
    "save": (2, ""),
    "sure": (3, "noise"),
    "sure_study": (1, "problems"),
    "trace_estimate": (3, ""),
    "training_log": (1, ""),
    "tune": (3, "by df"),
    "unroll": (3, ""),
    "without_heads": (2, ""),
}
COMMANDS = [
    "--host 0.0.0.0 --port 8501 --read-only",
    "serve run/ model.py::net --task priors.py::waves:noise=0.2",
    "list",
    "inspect run --n 16 --task priors.py::waves",
    "inspect spline:df=6 --data nile.csv --x year --y flow --json --lines 5-40 --missing M "
    "--header 2 --decimal , --dates day-first --encoding cp1250 --sheet 1",
    "train depth-1 --out run --steps 20 --device cuda",
    "sweep grid.toml --out results --device cuda",
    "sweep grid.toml --out results --scheduler tcp://127.0.0.1:8786",
    "reproduce --out report",
]
REPORT = """fitted leverage jacobian standard_errors curve df df_variance df_residual sure
    sure_error gcv loo loo_error loo_shortcut loo_shortcut_error spectrum locality order
    locality_by_length reference_jacobian covariance_df match implied_prior bayes_tests tuning_df
    notes used to_html"""


@pytest.mark.parametrize("name", CALLS)
def test_a_function_takes_its_documented_arguments(name):
    assert name in sl.__all__
    count, keywords = CALLS[name]
    inspect.signature(getattr(sl, name)).bind(*range(count), **dict.fromkeys(keywords.split()))


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_takes_its_documented_flags(line):
    assert callable(cli.parse(line.split()).run)


def test_the_report_has_its_documented_attributes():
    """The examples, which test_docs.py runs, show the fields of the other results."""
    prompt = sl.sample(n=12, seed=1)
    report = sl.inspect("bayes", prompt.x, prompt.y, parts=[])
    assert [name for name in REPORT.split() if not hasattr(report, name)] == []


@pytest.mark.parametrize("task", RELEASE["prompts"])
def test_a_seed_draws_the_same_prompt(task):
    drawn = sl.sample(task, n=4, seed=7)
    numbers = [*drawn.x.ravel(), *drawn.y, *drawn.f, drawn.noise]
    np.testing.assert_allclose(numbers, RELEASE["prompts"][task], atol=1e-5)


@pytest.mark.parametrize("name", RELEASE["numbers"])
def test_a_named_learner_gives_the_same_fit_and_jacobian(name):
    """Three predictions and a row of J, on a prompt of the learner's own task."""
    about = sl.describe(name)
    task = about.task or ("classification:d=2" if about.binary else "legendre")
    drawn = sl.sample(task, n=min(about.trained_n or 12, 12), seed=3)
    x, y = drawn.x, drawn.y
    numbers = [*sl.predict(name, x, y, x[:3]), *sl.jacobian(name, x, y, x[:1])[0]]
    np.testing.assert_allclose(numbers, RELEASE["numbers"][name], atol=2e-4)


def test_shipped_models_keep_their_weights():
    for line in (DATA / "release.sha256").read_text().splitlines():
        checksum, file = line.split()
        assert hashlib.sha256((CHECKPOINTS / file).read_bytes()).hexdigest() == checksum
