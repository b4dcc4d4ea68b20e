import numpy as np
import pandas as pd
import pytest
from views_support import ask

import smootherlab as sl
from smootherlab.assets import DIVERSITY, POOL_STUDY, TRANSIENCE
from smootherlab.training.sweep import read_results
from smootherlab.training.sweep_file import read_sweep
from smootherlab.training.sweep_job import fresh_prompts

POOL, RIDGE = {"df": 0.0, "risk": 2.0}, {"df": 4.0, "risk": 0.1}


def sweep_of(folder, runs):
    """A folder of made-up runs, each of which is one of the two rules at every snapshot."""
    rules = {f"own_rule_{k}": v for k, v in POOL.items()}
    rules |= {f"second_rule_{k}": v for k, v in RIDGE.items()}
    rows = pd.DataFrame(
        {"job": size, "functions": size, "step": step, "scored_on": task} | scores | rules
        for size, run in runs.items()
        for step, scores in enumerate(run, 1)
        for task in ("own", "second")
    )
    rows.to_csv(folder / "by-step.csv", index=False)
    table = read_results(DIVERSITY)[: len(runs)].assign(job=list(runs), functions=list(runs))
    table.to_csv(folder / "results.csv", index=False)
    return {"folder": str(folder)}


def test_the_verdicts_on_runs_whose_course_is_known(tmp_path):
    mixed = {"df": RIDGE["df"], "risk": POOL["risk"]}
    between = {"df": 1.8, "risk": 0.5}
    runs = {
        1: [RIDGE, between],
        2: [between, POOL],
        5: [RIDGE, POOL],
        9: [POOL, mixed],
        20: [POOL, RIDGE],
    }
    folder = sweep_of(tmp_path, runs)
    _, figure, finding, _ = ask("diversity", **folder)
    assert "between M = 5 and 9 by its df, and between M = 9 and 20 by its risk" in finding
    assert [(shape.x0, shape.x1) for shape in figure.layout.shapes] == [(5, 9), (9, 20)]
    for size, said in [
        (1, "learns, and then goes part of the way back; its risk agrees"),
        (2, "never comes near ridge; its risk agrees"),
        (5, "first learns and then memorises; its risk agrees. Its risk is least at step 1: 0.1"),
        (9, "learns; by its risk it never comes near ridge"),
    ]:
        assert said in ask("transience", functions=size, **folder).finding
    with pytest.raises(sl.InputError, match="Choose from: 1, 2, 5, 9, 20"):
        ask("diversity", functions=3, **folder)
    with pytest.raises(sl.InputError, match="not a finished sweep over functions"):
        ask("diversity", folder=str(POOL_STUDY))


@pytest.mark.parametrize("folder", [DIVERSITY, TRANSIENCE])
def test_the_shipped_results_are_those_of_their_sweep(folder):
    jobs, table = read_sweep(folder / "sweep.toml"), read_results(folder)
    assert all(job.digest in model for job, model in zip(jobs, table.model, strict=True))
    job, row = jobs[0], pd.read_csv(folder / "by-step.csv").query("scored_on == 'second'").iloc[0]
    fresh, rule = fresh_prompts(job.recipe, job.scoring.task), job.recipe.task.reference()
    dfs = [sl.degrees_of_freedom(rule, fresh.x[k], fresh.y[k]) for k in range(64)]
    assert row.own_rule_df == pytest.approx(np.mean(dfs), rel=1e-4)


def test_the_sentence_gives_the_means_that_are_drawn():
    runs = read_results(DIVERSITY).query("functions == 8")
    _, figure, finding, _ = ask("diversity", functions=8)
    assert f"df is {runs.df.mean():.1f} " in finding
    assert f"the risk {runs.second_risk.mean():.2g} " in finding
    assert figure.data[1].y[2] == pytest.approx(runs.df.mean())
