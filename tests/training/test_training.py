import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
import torch
from torch.nn.utils import clip_grad

import smootherlab as sl
from smootherlab.checkpoints import container
from smootherlab.cli import main
from smootherlab.training import devices
from smootherlab.training.folder import LOCK, MODEL, STATE
from smootherlab.training.muon import orthogonalised
from smootherlab.training.recipe import read_recipe
from smootherlab.training.trainer import Trainer

FORMATS = Path(__file__).parents[1] / "data" / "formats"
RECIPE = (
    "n = 8\nsteps = 100\nlearning_rate = 0.02\n"
    "[task]\nterms = 2\n[model]\ndepth = 1\nwidth = 16\nheads = 2\n"
)
SAVES_OFTEN = (
    "import sys; from smootherlab.training import folder; from smootherlab.cli import main;"
    "folder.SAVE_EVERY = 0; sys.exit(main())"
)


def weights(folder):
    return container.read(folder / "model.safetensors")[1]["sha256"]


def train(recipe, folder, *more):
    return main(["train", str(recipe), "--out", str(folder), *more])


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "small.toml"
    path.write_text(RECIPE)
    return path


@pytest.fixture(scope="module")
def unbroken(recipe):
    assert train(recipe, recipe.parent / "unbroken") == 0
    return recipe.parent / "unbroken"


def test_it_learns_and_logs_its_own_kernel(unbroken):
    learner = sl.load(unbroken)
    log = sl.training_log(learner)
    early, late = log.losses.head(20).mean(), log.losses.tail(40).mean()
    assert late.floor < late.loss < 0.9 * early.loss
    assert list(log.snapshots.step.iloc[[0, -1]]) == [1, 100]
    assert log.snapshots.df.iloc[-1] == pytest.approx(
        sl.degrees_of_freedom(learner, log.x, log.y), rel=1e-3
    )
    np.testing.assert_allclose(
        log.slices[-1], sl.jacobian(learner, log.x, log.y, [0])[0], atol=1e-4
    )


@pytest.mark.slow
def test_a_killed_run_ends_with_the_same_weights(recipe, unbroken, tmp_path):
    words = [sys.executable, "-c", SAVES_OFTEN, "train", str(recipe), "--out", str(tmp_path)]
    state = tmp_path / STATE
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        while not state.exists() or len(container.read(state)[1]["log"]["loss"]) < 20:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / MODEL).exists()
    assert train(recipe, tmp_path) == 0
    assert weights(tmp_path) == weights(unbroken)
    assert sl.training_log(sl.load(tmp_path)).losses.equals(
        sl.training_log(sl.load(unbroken)).losses
    )


def test_another_run_is_never_overwritten(recipe, unbroken, capsys):
    before = (unbroken / MODEL).read_bytes()
    assert train(recipe, unbroken, "--steps", "5") == 2
    assert "holds another run: it differs in steps" in capsys.readouterr().err
    assert train(recipe, unbroken) == 0
    assert (unbroken / MODEL).read_bytes() == before


def test_a_folder_in_use_is_refused(recipe, tmp_path, capsys):
    with filelock.FileLock(tmp_path / LOCK):
        assert train(recipe, tmp_path) == 2
    assert "Another process" in capsys.readouterr().err


def test_the_seed_decides_the_weights(unbroken, tmp_path):
    (tmp_path / "other.toml").write_text("seed = 1\n" + RECIPE)
    assert train(tmp_path / "other.toml", tmp_path) == 0
    assert weights(tmp_path) != weights(unbroken)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stpes = 3", "Did you mean 'steps'"),
        ("steps = 0", "at least 1"),
        ("steps = 'many'", "whole number"),
        ("steps = ", "not TOML"),
        ("model = 3", "[model]"),
        ("[model]\nheads = 5", "divides the width"),
        ("[model]\nlayout = 'interleaved'\npositions = 9", "positions = 129"),
        ("[task]\nname = 'mixture'\nparts = ['legendre', 'linear']", "share one kind of x"),
        ("[task]\nnoise = -1", "negative"),
        (RECIPE.replace("0.02", "1e30"), "Lower the recipe's learning_rate"),
    ],
)
def test_a_bad_recipe_names_its_fault(text, cause, tmp_path, capsys):
    (tmp_path / "bad.toml").write_text(text)
    assert train(tmp_path / "bad.toml", tmp_path / "run") == 2
    assert cause in capsys.readouterr().err


def test_muon_steps_are_near_the_polar_factor():
    matrices = torch.randn(3, 8, 20, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    in_basis = left.mT @ orthogonalised(matrices) @ right.mT
    torch.testing.assert_close(in_basis, torch.eye(8).expand(3, 8, 8), atol=0.35, rtol=0)


@pytest.mark.parametrize("name", ["v1-run", "v2-run", "v3-run"])
def test_a_run_of_every_format_goes_on(name, tmp_path):
    shutil.copy(FORMATS / f"{name}.safetensors", tmp_path / STATE)
    stored = container.read(tmp_path / STATE)[1]["log"]["loss"]
    assert train(FORMATS / f"{name}.toml", tmp_path) == 0
    losses = sl.training_log(sl.load(tmp_path)).losses.loss
    assert (list(losses[: len(stored)]), len(losses)) == (stored, 8)


def test_ctrl_c_saves_the_run(recipe, unbroken, tmp_path, monkeypatch, capsys):
    advance = Trainer.advance

    def interrupted(trainer):
        if trainer.step == 30:
            signal.raise_signal(signal.SIGINT)
        advance(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "advance", interrupted)
        assert train(recipe, tmp_path) == 130
    assert "The same command resumes it" in capsys.readouterr().err
    assert len(container.read(tmp_path / STATE)[1]["log"]["loss"]) == 31
    assert train(recipe, tmp_path) == 0
    assert weights(tmp_path) == weights(unbroken)


def test_a_failed_save_says_that_the_run_resumes(recipe, tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert train(recipe, tmp_path) == 2
    said = capsys.readouterr().err
    assert "No space left" in said and "it resumes" in said and "another path" not in said


def test_a_snapshot_is_the_model_at_its_step(recipe, tmp_path):
    (tmp_path / "kept.toml").write_text("snapshots = 3\n" + RECIPE)
    assert train(tmp_path / "kept.toml", tmp_path, "--steps", "27") == 0
    trainer, prompt = Trainer(read_recipe(recipe, 27)), sl.sample(n=8)
    sl.save(sl.load(tmp_path), tmp_path / "copy.safetensors")
    for step in (1, 3, 9, 27):
        while trainer.step < step:
            trainer.advance()
        kept = sl.load(tmp_path / "copy.safetensors", step=step)
        fits = (sl.predict(model, prompt.x, prompt.y) for model in (kept, trainer.learner()))
        np.testing.assert_array_equal(*fits)
    with pytest.raises(sl.InputError, match="Choose from: 1, 3, 9, 27"):
        sl.load(tmp_path, step=2)
    assert (sl.training_log(sl.load(tmp_path)).snapshots.mean_df_se[1:] > 0).all()


def test_a_model_of_a_users_prior_opens_without_its_code(tmp_path):
    (tmp_path / "priors.py").write_text(
        "def slopes(rng, n):\n    x = rng.uniform(2, 3, n)\n    return x, rng.normal() * x\n"
    )
    task = "name = 'priors.py::slopes'\nnoise = 0.2"
    (tmp_path / "mine.toml").write_text(RECIPE.replace("terms = 2", task))
    assert train(tmp_path / "mine.toml", tmp_path / "run", "--steps", "5") == 0
    (tmp_path / "priors.py").unlink()
    assert str(tmp_path).encode() not in (tmp_path / "run" / MODEL).read_bytes()
    prompt = sl.sample(sl.describe(sl.load(tmp_path / "run")).task, n=8)
    assert prompt.noise == 0.2 and ((prompt.x >= 2) & (prompt.x <= 3)).all()
    assert np.ptp(prompt.f / prompt.x[:, 0]) < 1e-5


def test_the_device_is_the_one_asked_for(recipe, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert train(recipe, tmp_path, "--device", "mps") == 2
    assert "Choose from: cpu." in capsys.readouterr().err
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.best_device() == "mps"
    assert train(recipe, tmp_path, "--steps", "2", "--device", "cpu") == 0
    assert container.read(tmp_path / MODEL)[1]["log"]["device"] == "cpu"


def test_a_step_needs_no_kernel_that_apple_lacks(recipe, monkeypatch):
    """torch is made to treat the CPU as it treats `mps`, which has no foreach kernels."""
    monkeypatch.setattr(clip_grad, "_has_foreach_support", lambda *_: False)
    monkeypatch.setattr(clip_grad, "_device_has_foreach_support", lambda _: False)
    trainer = Trainer(read_recipe(recipe))
    trainer.advance()
    assert trainer.step == 1
    with pytest.raises(RuntimeError, match="foreach"):
        clip_grad.clip_grad_norm_(trainer.network.parameters(), 1.0, foreach=True)
