"""Our own files: the shipped ones, those of every released format, and damaged ones."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import smootherlab as sl
from smootherlab import catalog
from smootherlab.assets import CHECKPOINTS, QUALITY
from smootherlab.checkpoints import container
from smootherlab.training.recipe import read_recipe, recipe_from

DATA = Path(__file__).parents[1] / "data"
STORED = json.loads((DATA / "formats" / "expected.json").read_text())
PROMPT = sl.sample(n=9)


@pytest.mark.parametrize("file", STORED["predictions"])
def test_files_of_every_released_format_open(file):
    got = sl.predict(sl.load(DATA / "formats" / file), STORED["x"], STORED["y"])
    np.testing.assert_allclose(got, STORED["predictions"][file], rtol=1e-4, atol=1e-6)


def test_a_file_of_format_2_keeps_its_snapshots_and_its_prior():
    learner = sl.load(DATA / "formats" / "v2-bank.safetensors")
    assert list(learner.traits.snapshots) == [1, 2]
    prompt = sl.sample(sl.describe(learner).task, n=20)
    rates = np.linspace(2, 6, 4001)  # of the prior's sines
    assert np.abs(np.sin(prompt.x * rates) - prompt.f[:, None]).max(0).min() < 1e-3


@pytest.mark.parametrize(
    "make",
    [
        lambda: sl.load("depth-1"),
        lambda: sl.load("depth-1", dtype="float64"),
        lambda: sl.rescaled("depth-1"),
        lambda: sl.load("bayes", noise=0.3),
        lambda: sl.load("spline", df=4),
    ],
)
def test_saving_and_loading_changes_nothing(make, tmp_path):
    learner = make()
    sl.save(learner, tmp_path / "mine.safetensors")
    loaded = sl.load(tmp_path / "mine.safetensors")
    np.testing.assert_array_equal(*(sl.jacobian(m, PROMPT.x, PROMPT.y) for m in (loaded, learner)))
    assert sl.describe(loaded).task == sl.describe(learner).task
    assert [path.name for path in tmp_path.iterdir()] == ["mine.safetensors"]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-40], lambda b: b[:5], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:]]
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    (tmp_path / "bad.safetensors").write_bytes(damage(catalog.shipped()["depth-1"].read_bytes()))
    with pytest.raises(sl.InputError, match=r"bad\.safetensors"):
        sl.load(tmp_path / "bad.safetensors")


@pytest.mark.parametrize("file", STORED["predictions"])
def test_a_file_of_any_format_is_saved_in_the_current_one(file, tmp_path):
    old = sl.load(DATA / "formats" / file)
    sl.save(old, tmp_path / file)
    new = sl.load(tmp_path / file)
    assert container.read(tmp_path / file)[1]["format_version"] == 3
    assert list(new.traits.snapshots) == list(old.traits.snapshots)
    np.testing.assert_array_equal(*(sl.predict(m, STORED["x"], STORED["y"]) for m in (old, new)))


@pytest.mark.parametrize(
    "edit",
    [
        (b'heads\\":4', b'heads\\":8'),
        (b'noise\\":0.1', b'noise\\":0.2'),
        (b'format_version\\":3', b'format_version\\":2'),
        (b"header_sha256", b"header_sha255"),
        (b"[64,256]", b"[256,64]"),
        (b'"F32"', b'"I32"'),
    ],
)
def test_an_edited_header_is_refused(edit, tmp_path):
    path = tmp_path / "mine.safetensors"
    sl.save("depth-1", path)
    path.write_bytes(path.read_bytes().replace(*edit, 1))
    with pytest.raises(sl.InputError, match="header does not match its checksum"):
        sl.load(path)


def test_a_failed_save_names_the_path_and_leaves_nothing(tmp_path):
    with pytest.raises(sl.InputError, match="Cannot write"):
        sl.save("depth-1", tmp_path)
    assert list(tmp_path.parent.glob("*.partial")) == []


@pytest.mark.parametrize("name", sorted(path.stem for path in CHECKPOINTS.glob("*.toml")))
def test_each_recipe_made_the_weights_that_were_measured(name):
    _, header = container.read(catalog.shipped()[name])
    assert recipe_from(header["recipe"]) == read_recipe(name)
    assert len(header["log"]["loss"]) == header["recipe"]["steps"]
    assert json.loads(QUALITY.read_text(encoding="utf-8"))[name]["sha256"] == header["sha256"]


def test_the_shipped_files_stay_small():
    assert sum(path.stat().st_size for path in CHECKPOINTS.rglob("*")) < 40e6


def test_loss_falls_with_depth_toward_the_floor():
    losses = [
        sl.evaluate(name, prompts=300, seed=1, sequential=True).error.mean()
        for name in (*catalog.DEPTH_FAMILY, "bayes")
    ]
    assert all(worse > better for worse, better in pairwise(losses))
    assert losses[-2] <= 1.02 * losses[-1]


def test_general_holds_its_own_against_mgcv():
    ratios = []
    for data in json.loads((DATA / "cross_validation.json").read_text()).values():
        x, y, fold = (np.array(data[key]) for key in ("x", "y", "fold"))
        errors = [
            sl.predict(sl.rescaled("general"), x[fold != k], y[fold != k], x[fold == k])
            - y[fold == k]
            for k in np.unique(fold)
        ]
        ratios.append(np.mean(np.concatenate(errors) ** 2) / data["mse"])
    assert max(ratios) <= 1.10
    assert np.prod(ratios) <= 1
