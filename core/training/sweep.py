"""A sweep in a folder: results.csv, and jobs/ with a model and its scores for each recipe."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ..assets import POOL_STUDY
from ..atomic import write_atomically
from ..errors import InputError
from ..settings import require
from ..statistics import mean_and_error
from .folder import MODEL, claimed
from .sweep_file import GridPoint, as_cell
from .sweep_job import ERRORS, SCORES, SECOND_ERRORS, SECOND_SCORES
from .sweep_runners import devices_for, run_locally, run_on_cluster

RESULTS, SUMMARY, BY_STEP = "results.csv", "over-seeds.csv", "by-step.csv"
JOBS, SCORES_FILE = "jobs", "scores.json"


def run_sweep(
    jobs: list[GridPoint],
    out: Path,
    scheduler: str | None = None,
    processes: int | None = None,
    say: Callable[[str], None] = lambda line: None,
    device: str = "cpu",
) -> pd.DataFrame:
    """Run the jobs that `out` lacks. Returns the table, which is rewritten after each job."""
    devices = devices_for(device, processes) if scheduler is None else []
    require(
        (out / JOBS).is_dir() or not (out / RESULTS).exists(),
        f"{out} holds a {RESULTS} that no sweep there wrote. Choose another folder.",
    )
    with claimed(out / JOBS, "Another sweep is running"):
        folders = {job.digest: _folder(job, out) for job in jobs if job.recipe is not None}
        waiting, status = {}, {}
        for job in jobs:
            if job.recipe is None:
                say(f"{job.name} failed: {job.error}")
                continue
            stored = _scores(job, folder := folders[job.digest])
            status[folder] = stored or {"error": "Not run yet."}
            if stored is None:
                waiting[folder] = job
        work = {folder: job.settings for folder, job in waiting.items()}
        say(f"{len(work)} job(s) to run; {len(folders) - len(work)} finished earlier.")
        blocked = _write(_tables(jobs, folders, status), out)
        if scheduler is None or not work:
            outcomes = run_locally(work, devices)
        else:
            outcomes = run_on_cluster(work, scheduler, device, say)
        for done, (folder, outcome) in enumerate(outcomes, 1):
            if outcome.error:
                status[folder], report = {"error": outcome.error}, f" failed: {outcome.error}"
            else:
                write_atomically(folder / MODEL, outcome.model)
                status[folder] = outcome.scores | {"scoring": waiting[folder].scoring_digest}
                write_atomically(folder / SCORES_FILE, json.dumps(status[folder]).encode())
                report = f": test loss {outcome.scores['test_loss']:.4g}"
            blocked = _write(_tables(jobs, folders, status), out)
            say(f"[{done}/{len(work)}] {waiting[folder].name}{report}")
        require(
            not blocked,
            f"Every job's model and scores are kept, but {blocked} cannot be written. If it is "
            "open in Excel, close it. Then run the same command, which writes it at once.",
        )
        return _tables(jobs, folders, status)[RESULTS]


def _write(tables: dict[str, Any], out: Path) -> Path | None:
    """Returns the file that could not be replaced, as happens on Windows while it is open."""
    for name, content in tables.items():
        try:
            if content is not None:
                write_atomically(
                    out / name, content.to_csv(index=False, lineterminator="\n").encode()
                )
            elif (out / name).exists():  # from an earlier grid
                (out / name).unlink()
        except (InputError, OSError):
            return out / name
    return None


def over_seeds(table: pd.DataFrame) -> pd.DataFrame | None:
    """Each score's mean and standard error over the finished seeds, if the grid has several."""
    settings = grid_columns(table)
    if "seed" not in settings or table.seed.nunique() < 2:
        return None
    settings.remove("seed")
    done = table.dropna(subset="model")
    groups = done.groupby(settings, sort=False, dropna=False) if settings else [((), done)]
    scores = scores_in(table)
    rows = [
        [*point, len(runs), *(part for score in scores for part in mean_and_error(runs[score]))]
        for point, runs in groups
    ]
    columns = [name for score in scores for name in (score, f"{score}_se")]
    return pd.DataFrame(rows, columns=[*settings, "seeds", *columns])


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


def scores_in(table: pd.DataFrame) -> list[str]:
    """Those that some job has."""
    names = (*SCORES, *SECOND_SCORES)
    return [score for score in names if score in table and table[score].notna().any()]


def models_in(folder: Path) -> dict[str, Path]:
    """The finished models by job name; none if it is not a sweep's folder."""
    if not (folder / RESULTS).is_file() or not (folder / JOBS).is_dir():
        return {}
    done = read_results(folder).dropna(subset="model")
    paths = {str(job): folder / str(model) for job, model in zip(done.job, done.model, strict=True)}
    return {job: path for job, path in paths.items() if path.is_file()}


def _folder(job: GridPoint, out: Path) -> Path:
    """Named by the recipe's digest too, so that a changed recipe never replaces a model."""
    earlier = (out / JOBS).glob(f"*_{job.digest}")
    return next(earlier, out / JOBS / f"{job.name[:100]}_{job.digest}")


def _scores(job: GridPoint, folder: Path) -> dict[str, Any] | None:
    try:
        scores: dict[str, Any] = json.loads((folder / SCORES_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    same = scores.get("scoring", "") == job.scoring_digest
    return scores if same and (folder / MODEL).is_file() else None


def _tables(
    jobs: list[GridPoint], folders: dict[str, Path], status: dict[Path, dict[str, Any]]
) -> dict[str, Any]:
    """By file name. None stands for a table that this sweep does not have."""
    rows, steps = [], []
    for job in jobs:
        point = {"job": job.name} | {key: as_cell(value) for key, value in job.point.items()}
        found: dict[str, Any] = (
            {"error": job.error} if job.recipe is None else status[folders[job.digest]]
        )
        model = {} if "error" in found else {"model": f"{JOBS}/{folders[job.digest].name}/{MODEL}"}
        rows.append(point | found | model)
        steps += [point | row for row in found.get("by_step", ())]
    second = any(job.scoring.task for job in jobs)
    scores, errors = SCORES + SECOND_SCORES * second, ERRORS + SECOND_ERRORS * second
    table = pd.DataFrame(rows, columns=["job", *jobs[0].point, *scores, "model", "error", *errors])
    by_step = pd.DataFrame(steps) if steps else None
    return {RESULTS: table, SUMMARY: over_seeds(table), BY_STEP: by_step}
