import shutil
import subprocess
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
import torch

import smootherlab as sl
from smootherlab.checkpoints import container
from smootherlab.cli import main
from smootherlab.training import run
from smootherlab.training.muon import orthogonalised
from smootherlab.training.recipe import read_recipe

FORMATS = Path(__file__).parents[1] / "data" / "formats"
RECIPE = (
    "n = 8\nsteps = 200\nlearning_rate = 0.02\n"
    "[task]\nterms = 2\n[model]\ndepth = 1\nwidth = 16\nheads = 2\n"
)
SAVES_OFTEN = (
    "import sys; from smootherlab.training import run; from smootherlab.cli import main;"
    "run.SAVE_EVERY = 0; sys.exit(main())"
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
    early, late = log.losses.head(40).mean(), log.losses.tail(40).mean()
    assert late.floor < late.loss < 0.9 * early.loss
    assert list(log.snapshots.step.iloc[[0, -1]]) == [1, 200]
    assert log.snapshots.df.iloc[-1] == pytest.approx(
        sl.degrees_of_freedom(learner, log.x, log.y), rel=1e-3
    )
    np.testing.assert_allclose(
        log.slices[-1], sl.jacobian(learner, log.x, log.y, [0])[0], atol=1e-4
    )


def test_a_killed_run_ends_with_the_same_weights(recipe, unbroken, tmp_path):
    words = [sys.executable, "-c", SAVES_OFTEN, "train", str(recipe), "--out", str(tmp_path)]
    state = tmp_path / run.STATE
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        while not state.exists() or len(container.read(state)[1]["log"]["loss"]) < 20:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / run.MODEL).exists()
    assert train(recipe, tmp_path) == 0
    assert weights(tmp_path) == weights(unbroken)
    assert sl.training_log(sl.load(tmp_path)).losses.equals(
        sl.training_log(sl.load(unbroken)).losses
    )


def test_another_run_is_never_overwritten(recipe, unbroken, capsys):
    before = (unbroken / run.MODEL).read_bytes()
    assert train(recipe, unbroken, "--steps", "5") == 2
    assert "holds another run: it differs in steps" in capsys.readouterr().err
    assert train(recipe, unbroken) == 0
    assert (unbroken / run.MODEL).read_bytes() == before


def test_a_folder_in_use_is_refused(recipe, tmp_path, capsys):
    with filelock.FileLock(tmp_path / run.LOCK):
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


def test_a_run_of_format_1_goes_on(tmp_path):
    shutil.copy(FORMATS / "v1-run.safetensors", tmp_path / run.STATE)
    stored = container.read(tmp_path / run.STATE)[1]["log"]["loss"]
    run.train(read_recipe(FORMATS / "v1-run.toml"), tmp_path)
    losses = sl.training_log(sl.load(tmp_path)).losses.loss
    assert (list(losses[: len(stored)]), len(losses)) == (stored, 8)
