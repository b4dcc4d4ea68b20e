import inspect
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import torch
from modules_support import waves
from pages_support import open_page
from views_support import ask

import smootherlab as sl
from smootherlab.cli import main
from smootherlab.diagnostics import basic
from smootherlab.serving import OPTIONS
from smootherlab.training import sweep, sweep_runners
from smootherlab.training.objective import Objective
from smootherlab.training.sweep import models_in, read_results, run_sweep
from smootherlab.training.sweep_file import read_sweep
from smootherlab.training.sweep_job import fresh_prompts, run_job
from smootherlab.training.trainer import Trainer

TINY = "n = 4\nsteps = 20\nbatch = 2\n[model]\ndepth = 1\nwidth = 8\nheads = 2\n"
GRID = TINY + '[grid]\npool = [2, 8, "none"]\nseed = [0, 1]\n'


def written(folder, text):
    (path := folder / "sweep.toml").write_text(text)
    return path


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    out = folder / "out"
    assert main(["sweep", str(written(folder, GRID)), "--out", str(out), "--processes", "1"]) == 0
    return out


@pytest.fixture
def in_this_process(monkeypatch):
    """Starting a process takes longer than these jobs."""

    def here(work, devices):
        return ((folder, run_job(settings, folder)) for folder, settings in work.items())

    monkeypatch.setattr(sweep, "run_locally", here)


def test_a_grid_changes_the_base_recipe(tmp_path):
    text = 'base = "depth-2"\nsteps = 5\n[model]\nwidth = 8\n'
    jobs = read_sweep(written(tmp_path, text + "[grid]\nmodel.depth = [1, 3]\nnoise = [0.2, 0.5]"))
    assert [(j.recipe.model.depth, j.recipe.task.noise) for j in jobs] == [
        (1, 0.2), (1, 0.5), (3, 0.2), (3, 0.5),
    ]  # fmt: skip
    assert {(j.recipe.steps, j.recipe.model.width, j.recipe.n) for j in jobs} == {(5, 8, 64)}
    jobs = read_sweep(written(tmp_path, '[grid]\nnoise = [0.3]\ntask = ["linear:d=3"]'))
    assert (jobs[0].recipe.model.d, jobs[0].recipe.task.noise) == (3, 0.3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps = 3", "has no grid"),
        ("[grid]\ndepht = [1]", "Did you mean 'depth'"),
        ("[grid]\nseed = 3", "must be a list"),
        ("[grid]\nseed = [1, 1]", "twice"),
        ("[grid]\ndepth = [1]\nmodel.depth = [2]", "twice"),
        ("stpes = 3\n[grid]\nseed = [1]", "Did you mean 'steps'"),
        ('[grid]\nseed = [1]\n[score]\ntask = "linear"', "the same d"),
        ('[grid]\nseed = [1]\n[score]\ntsak = "linear"', "Did you mean 'task'"),
        ('base = "depth-3"\n[grid]\nseed = [1]', "Unknown base"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(tmp_path, capsys, text, cause):
    assert main(["sweep", str(written(tmp_path, text)), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_somebody_elses_results_are_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert main(["sweep", str(written(tmp_path, GRID)), "--out", str(tmp_path)]) == 2
    assert (tmp_path / "results.csv").read_text() == "mine" and models_in(tmp_path) == {}


def test_the_scores_are_those_of_the_saved_model(local):
    table, job = read_results(local), read_sweep(local.parent / "sweep.toml")[0]
    assert list(models_in(local)) == table.job.tolist() and table.gap.count() == 4
    model, prompts = sl.load(models_in(local)[job.name]), Objective(job.recipe).pool
    fresh = fresh_prompts(job.recipe)
    assert not np.isin(prompts.x, fresh.x).any()
    dfs = [sl.degrees_of_freedom(model, fresh[k].x, fresh[k].y) for k in range(8)]
    row = table.iloc[0]
    assert row.df == pytest.approx(np.mean(dfs), rel=1e-4)
    x, y = (part.float() for part in basic.tensors(prompts.x, prompts.y))
    fits = [model.network(x[:, :t], y[:, :t], x[:, t : t + 1])[:, 0] for t in range(4)]
    errors = [(fit - y[:, t]).numpy() for t, fit in enumerate(fits)]
    assert row.train_loss == pytest.approx(np.mean(np.square(errors)), rel=1e-4)
    excess = row.test_loss - row.test_floor, row.train_loss - row.train_floor
    assert row.gap == pytest.approx(excess[0] - excess[1], abs=1e-4)


@pytest.mark.usefixtures("in_this_process")
def test_a_rerun_skips_finished_jobs_and_outlives_failed_ones(local, tmp_path, capsys):
    out = tmp_path / "out"
    shutil.copytree(local, out)
    kept = models_in(out)["pool-2_seed-0"]
    before = kept.stat().st_mtime_ns
    grid = "[grid]\npool = [2, -1]\nlearning_rate = [1e30, 0.003, 0.01]\n"
    arguments = ["sweep", str(written(tmp_path, TINY + grid)), "--out", str(out)]
    assert main([*arguments, "--processes", "1"]) == 1
    assert "2 job(s) to run; 1 finished earlier" in capsys.readouterr().err
    table = read_results(out)
    assert table.model.notna().tolist() == [False, True, True, False, False, False]
    assert "diverged" in table.error[0] and "at least 1" in table.error[3]
    assert out / table.model[1] == kept and kept.stat().st_mtime_ns == before


def test_the_errors_are_those_of_plain_means(local):
    table, means = read_results(local), pd.read_csv(local / "over-seeds.csv")
    by_pool = table.groupby("pool", sort=False).risk
    np.testing.assert_allclose(means.risk, by_pool.mean())
    np.testing.assert_allclose(means.risk_se, by_pool.sem())
    fresh, model = fresh_prompts(read_sweep(local.parent / "sweep.toml")[0].recipe), table.model[0]
    dfs = [sl.degrees_of_freedom(local / model, fresh.x[k, :4], fresh.y[k, :4]) for k in range(8)]
    assert table.df_se[0] == pytest.approx(pd.Series(dfs).sem(), rel=1e-3)


@pytest.mark.usefixtures("in_this_process")
def test_a_table_that_is_open_in_excel_loses_no_job(local, tmp_path, monkeypatch, capsys):
    out, replace = shutil.copytree(local, tmp_path / "out"), os.replace
    shutil.rmtree(next((out / "jobs").glob("pool-*")))

    def locked(source, target):
        if str(target).endswith("results.csv"):
            raise PermissionError(13, "Permission denied")
        replace(source, target)

    words = ["sweep", str(local.parent / "sweep.toml"), "--out", str(out), "--processes", "1"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", locked)
        assert main(words) == 2
    assert "open in Excel" in capsys.readouterr().err
    assert main(words) == 0
    assert "0 job(s) to run" in capsys.readouterr().err


@pytest.mark.usefixtures("in_this_process")
def test_a_second_task_is_scored_at_each_snapshot_without_training_again(tmp_path, monkeypatch):
    text, out = f"snapshots = 1\n{TINY}[grid]\nfunctions = [2]\n", tmp_path / "out"
    model = out / run_sweep(read_sweep(written(tmp_path, text)), out).model[0]
    monkeypatch.setattr(Trainer, "advance", None)
    jobs = read_sweep(written(tmp_path, text + '[score]\ntask.functions = "none"\ndf_prompts = 3'))
    table, steps = run_sweep(jobs, out), pd.read_csv(out / "by-step.csv")
    assert str(jobs[0].scoring.task) == "legendre" and list(steps.step) == [1, 20, 1, 20]
    fresh = fresh_prompts(jobs[0].recipe, jobs[0].scoring.task)

    def scores(learner):
        risks = [(sl.predict(learner, fresh.x[k], fresh.y[k]) - fresh.f[k]) ** 2 for k in range(32)]
        dfs = [sl.degrees_of_freedom(learner, fresh.x[k], fresh.y[k]) for k in range(3)]
        return pytest.approx([np.mean(risks), np.mean(dfs)], rel=1e-3, abs=1e-7)

    early = steps[steps.scored_on == "second"].iloc[0]
    assert [table.second_risk[0], table.second_df[0]] == scores(sl.load(model))
    assert [early.risk, early.df] == scores(sl.load(model, step=1))
    assert [early.second_rule_risk, early.second_rule_df] == scores("bayes")
    pool = "bayes-pool:terms=5,functions=2"
    assert [early.own_rule_risk, early.own_rule_df] == scores(pool)


def test_processes_are_spread_over_the_gpus_only_when_asked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert sweep_runners.devices_for("cpu", 2) == ["cpu", "cpu"]
    assert sweep_runners.devices_for("cuda", 3) == ["cuda:0", "cuda:1", "cuda:0"]


def test_a_grid_varies_the_settings_of_a_users_prior(tmp_path):
    (tmp_path / "priors.py").write_text(
        "def lines(rng, n, slope=1.0, depth=0.0):\n"
        "    x = rng.uniform(-1, 1, n)\n"
        "    return x, slope * x + depth + 0.01 * rng.normal()\n"
    )
    text = TINY + '[task]\nname = "priors.py::lines"\n[score]\ntask.slope = -1\n[grid]\n'
    jobs = read_sweep(written(tmp_path, text + "slope = [2, 3]\ntask.depth = [5]"))
    for job, slope in zip(jobs, (2, 3), strict=True):
        model = tmp_path / "model.safetensors"
        model.write_bytes(run_job(job.settings | {"steps": 1}).model)
        for task, line in [(sl.describe(model).task, [slope, 5]), (job.scoring.task, [-1, 5])]:
            p = sl.sample(task, n=4)
            assert np.polyfit(p.x[:, 0], p.f, 1) == pytest.approx(line, abs=0.05)
    assert jobs[0].digest != jobs[1].digest
    with pytest.raises(sl.InputError, match="Did you mean 'slope'"):
        read_sweep(written(tmp_path, text + "slop = [2]"))


@pytest.mark.usefixtures("in_this_process")
def test_a_grid_varies_the_noise_of_a_users_prior(tmp_path):
    (tmp_path / "priors.py").write_text(inspect.getsource(waves).replace("np.sin", "abs"))
    text = TINY + '[task]\nname = "priors.py::waves"\n[grid]\nnoise = [0.1, 0.5]'
    table = run_sweep(read_sweep(written(tmp_path, text)), tmp_path / "out", processes=1)
    assert [sl.describe(tmp_path / "out" / model).noise for model in table.model] == [0.1, 0.5]


@pytest.mark.slow
def test_a_dead_process_costs_one_job(local, tmp_path):
    settings = read_sweep(local.parent / "sweep.toml")[0].recipe.to_settings()
    work = {tmp_path / "a": settings, tmp_path / "b": settings | {"steps": 10**7}}
    others = set(multiprocessing.active_children())

    def kill_the_first():
        wait_for(lambda: set(multiprocessing.active_children()) - others).pop().kill()

    threading.Thread(target=kill_the_first).start()
    outcomes = dict(sweep_runners.run_locally(dict(reversed(work.items())), ["cpu"]))
    assert "died" in outcomes[tmp_path / "b"].error and outcomes[tmp_path / "a"].scores


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_a_users_prior_reaches_a_worker_that_cannot_see_its_files(tmp_path, monkeypatch):
    pytest.importorskip("cloudpickle")
    monkeypatch.setattr(sys, "path", sys.path[:])
    (client := tmp_path / "client").mkdir()
    (client / "slope").write_text("3")
    reading = "from pathlib import Path\nSLOPE = int((Path(__file__).parent / 'slope').read_text())"
    (client / "beside_the_prior.py").write_text(reading)
    (client / "priors.py").write_text(
        "import beside_the_prior\n"
        "def line(rng, n):\n"
        "    x = rng.uniform(-1, 1, n)\n"
        "    return x, rng.normal() * beside_the_prior.SLOPE * x\n"
    )
    before = set(sys.modules)
    [job] = read_sweep(written(client, f'task = "priors.py::line"\n{TINY}[grid]\nseed = [0]'))
    sent, expected = sweep_runners._with_its_prior(job.settings), run_job(job.settings)
    shutil.rmtree(client)
    for name in set(sys.modules) - before:
        if name.startswith(("user_model", "beside_the_prior")):
            del sys.modules[name]
    outcome = sweep_runners._run_sent(sent, "cpu")
    assert not outcome.error and outcome.scores == expected.scores


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_table(local, tmp_path):
    distributed = pytest.importorskip("distributed")
    jobs, out = read_sweep(local.parent / "sweep.toml"), tmp_path / "out"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(name, *words):
            (home := tmp_path / name).mkdir()
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *loopback],
                cwd=home,
                env=os.environ | {"TMPDIR": str(home)},
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        card = tmp_path / "scheduler.json"
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(card))
        address = json.loads(wait_for(lambda: card.exists() and card.read_text()))["address"]
        options = ["worker", address, "--nthreads", "1", "--no-nanny", "--name"]
        workers = {name: start(name, *options, name) for name in "ab"}
        watcher = stack.enter_context(distributed.Client(address, timeout=600))
        watcher.wait_for_workers(2)
        killed = []

        def kill_a_busy_worker():
            """Once one is in the middle of a job, as its scratch folder shows."""
            name = wait_for(lambda: [n for n in workers if any((tmp_path / n).glob("*/state.*"))])[
                0
            ]
            workers[name].kill()
            killed.append(name)

        (killer := threading.Thread(target=kill_a_busy_worker, daemon=True)).start()
        run_sweep(jobs, out, scheduler=address)
        killer.join(5)
        assert killed and len(watcher.nthreads()) == 1
    assert (out / "results.csv").read_bytes() == (local / "results.csv").read_bytes()
    assert list(models_in(out)) == list(models_in(local))


def test_a_malformed_address_is_bad_input(local, tmp_path, capsys):
    pytest.importorskip("distributed")
    arguments = ["sweep", str(local.parent / "sweep.toml"), "--out", str(tmp_path)]
    assert main([*arguments, "--scheduler", "tcp://127.0.0.1:port"]) == 2
    assert "No Dask scheduler" in capsys.readouterr().err


def test_a_served_sweep_is_drawn(local, monkeypatch):
    monkeypatch.setattr(OPTIONS, "sweeps", [local])
    page = open_page("training.py", learner="depth-1", n=4, step=1)
    assert "6 of its 6 jobs" in page.text and len(page.charts) == 7
    assert "After 1 step," in page.text and not page.app.warning
    page.check_exports()


def test_a_score_is_drawn_as_its_mean_over_the_seeds(local):
    table, figure, *_ = ask("sweep", folder=str(local), score="risk")
    np.testing.assert_allclose(figure.data[1].y, table.groupby("pool", sort=False).risk.mean())
    with pytest.raises(sl.InputError, match="Did you mean 'pool'"):
        ask("sweep", folder=str(local), against="pol")
