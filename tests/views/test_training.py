import numpy as np
import pandas as pd
import pytest
from views_support import ask

import smootherlab as sl
from smootherlab.assets import POOL_STUDY
from smootherlab.training.recipe import recipe_from
from smootherlab.training.sweep_file import read_sweep
from smootherlab.training.trainer import Trainer
from smootherlab.views.sweeps import bound_shape


@pytest.mark.parametrize("name", ["depth-2", "smoother"])
def test_a_step_shows_the_kernel_that_was_logged_at_that_step(name):
    log = sl.training_log(name)
    early = log.snapshots.iloc[3]
    _, figure, finding, _ = ask("kernel-forming", name, step=int(early.step))
    assert f"df is {early.df:z.1f}" in finding
    np.testing.assert_allclose(np.sort(figure.data[0].y), np.sort(log.slices[3]))
    with pytest.raises(sl.InputError, match="Choose from: 1, 2"):
        ask("kernel-forming", name, step=10**6)


@pytest.mark.parametrize("name", ["linear-attention-2", "encoder-noise-low"])
def test_a_fit_through_the_origin_has_no_weights_at_the_centre_so_df_stands_alone(name):
    _, figure, finding, caption = ask("kernel-forming", name)
    [drawn, *_] = (trace for trace in figure.data if trace.name == name)
    np.testing.assert_allclose(drawn.y, sl.training_log(name).snapshots.df)
    assert {trace.xaxis for trace in figure.data} == {"x"}
    assert "weight" not in finding + caption


def test_the_loss_is_a_moving_average_over_one_shared_floor():
    _, figure, finding, _ = ask("training", ["depth-1", "depth-2"])
    losses = sl.training_log("depth-2").losses
    assert [trace.name for trace in figure.data] == ["depth-1", "depth-2", "Bayes floor"]
    assert figure.data[1].y[-1] == pytest.approx(losses.loss[-200:].mean())
    assert f"depth-2 {losses.loss[-2000:].sum() / losses.floor[-2000:].sum():.3f}" in finding


def test_each_snapshot_has_its_own_df():
    model = {"depth": 1, "width": 8, "heads": 2}
    trainer = Trainer(recipe_from({"n": 4, "steps": 4, "snapshots": 2, "model": model}))
    prompt, dfs = sl.sample(n=4), {}
    while not trainer.finished:
        trainer.advance()
        dfs[trainer.step] = sl.degrees_of_freedom(trainer.learner(), prompt.x, prompt.y)
    data = ask("df-over-training", trainer.learner()).data
    assert dict(zip(data.step, data.df, strict=True)) == {k: dfs[k] for k in (1, 2, 4)}


def test_the_bound_on_a_known_law():
    sizes = np.array([4.0, 16, 64])
    assert bound_shape(pd.Series(8 / sizes, sizes)).tolist() == [2, 1, 0.5]


def test_the_shipped_pool_study_is_complete_and_its_slope_is_that_of_its_means():
    table, _, finding, _ = ask("pool-gap")
    jobs = read_sweep(POOL_STUDY / "sweep.toml")
    assert all(job.digest in model for job, model in zip(jobs, table.model, strict=True))
    assert (table.pool.nunique(), table.seed.nunique(), table.gap.count()) == (5, 3, 15)
    gaps = table.groupby("pool").gap.mean()
    assert f"is {np.polyfit(np.log(gaps.index), np.log(gaps), 1)[0]:.3f}" in finding
