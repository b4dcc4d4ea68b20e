"""A sweep in a folder: results.csv, and jobs/ with a model and its scores for each recipe."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from ..assets import POOL_STUDY
from ..atomic import write_atomically
from ..errors import InputError
from ..settings import require
from .folder import LOCK, MODEL
from .sweep_file import Job, as_cell
from .sweep_job import SCORES
from .sweep_runners import run_locally, run_on_cluster, usable_cores

RESULTS, JOBS, SCORES_FILE = "results.csv", "jobs", "scores.json"


def run_sweep(
    jobs: list[Job],
    out: Path,
    scheduler: str | None = None,
    processes: int | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> pd.DataFrame:
    """Run the jobs that `out` lacks. Returns the table, which is rewritten after each job."""
    with _claimed(out):
        folders = {job.digest: _folder(job, out) for job in jobs if job.recipe is not None}
        names, work = {}, {}
        for job in jobs:
            if job.recipe is None:
                say(f"{job.name} failed: {job.error}")
            elif _scores(folder := folders[job.digest]) is None:
                names[folder], work[folder] = job.name, job.recipe.to_settings()
        say(f"{len(work)} job(s) to run; {len(folders) - len(work)} finished earlier.")
        status = {
            folder: _scores(folder) or {"error": "Not run yet."} for folder in folders.values()
        }

        def write_table() -> pd.DataFrame:
            table = _table(jobs, folders, status)
            write_atomically(out / RESULTS, table.to_csv(index=False, lineterminator="\n").encode())
            return table

        table = write_table()
        if scheduler is None or not work:
            outcomes = run_locally(work, processes or usable_cores())
        else:
            outcomes = run_on_cluster(work, scheduler, say)
        for done, (folder, outcome) in enumerate(outcomes, 1):
            if outcome.error:
                status[folder], report = {"error": outcome.error}, f" failed: {outcome.error}"
            else:
                write_atomically(folder / MODEL, outcome.model)
                write_atomically(folder / SCORES_FILE, json.dumps(outcome.scores).encode())
                status[folder] = outcome.scores
                report = f": test loss {outcome.scores['test_loss']:.4g}"
            table = write_table()
            say(f"[{done}/{len(work)}] {names[folder]}{report}")
        return table


def read_results(folder: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(folder / RESULTS, keep_default_na=False, na_values=[""])
    except (OSError, ValueError):
        table = pd.DataFrame()
    require(
        {"job", *SCORES, "model", "error"} <= set(table.columns),
        f"{folder / RESULTS} is not a sweep's table. Run `smootherlab sweep` to write it again.",
    )
    return table


def pool_study() -> pd.DataFrame:
    """The shipped sweep over the number of pretraining prompts, a row per training run."""
    return read_results(POOL_STUDY)


def grid_columns(table: pd.DataFrame) -> list[str]:
    return list(table.columns[1 : list(table.columns).index(SCORES[0])])


def models_in(folder: Path) -> dict[str, Path]:
    """The finished models by job name; none if it is not a sweep's folder."""
    if not (folder / RESULTS).is_file() or not (folder / JOBS).is_dir():
        return {}
    done = read_results(folder).dropna(subset="model")
    paths = {str(job): folder / str(model) for job, model in zip(done.job, done.model, strict=True)}
    return {job: path for job, path in paths.items() if path.is_file()}


def _claimed(out: Path) -> Any:
    require(
        (out / JOBS).is_dir() or not (out / RESULTS).exists(),
        f"{out} holds a {RESULTS} that no sweep there wrote. Choose another folder.",
    )
    try:
        (out / JOBS).mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(out / JOBS / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another sweep is running in {out}. Choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}. Choose another.") from None


def _folder(job: Job, out: Path) -> Path:
    """Named by the recipe's digest too, so that a changed recipe never replaces a model."""
    earlier = (out / JOBS).glob(f"*_{job.digest}")
    return next(earlier, out / JOBS / f"{job.name[:100]}_{job.digest}")


def _scores(folder: Path) -> dict[str, Any] | None:
    try:
        scores: dict[str, Any] = json.loads((folder / SCORES_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return scores if (folder / MODEL).is_file() else None


def _table(
    jobs: list[Job], folders: dict[str, Path], status: dict[Path, dict[str, Any]]
) -> pd.DataFrame:
    rows = []
    for job in jobs:
        row = {"job": job.name} | {key: as_cell(value) for key, value in job.point.items()}
        if job.recipe is None:
            row["error"] = job.error
        else:
            folder = folders[job.digest]
            row |= status[folder]
            if "error" not in row:
                row["model"] = f"{JOBS}/{folder.name}/{MODEL}"
        rows.append(row)
    return pd.DataFrame(rows, columns=["job", *jobs[0].point, *SCORES, "model", "error"])
