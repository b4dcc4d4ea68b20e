"""Runs of Garg et al. and Bai et al.: right numbers, right task, and every ordinary wrapper."""

import argparse
import json
import shutil
from collections import OrderedDict
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from runs_support import (
    config,
    encoder_by_hand,
    encoder_weights,
    gpt2_by_hand,
    gpt2_weights,
    write_run,
)

import smootherlab as sl
from smootherlab.checkpoints import discovery
from smootherlab.loading import from_command_line

RNG = np.random.default_rng(0)
X, Y, QUERIES = RNG.standard_normal((6, 2)), RNG.standard_normal(6), RNG.standard_normal((3, 2))
GPT2, ENCODER = gpt2_weights(), encoder_weights()


def close(got, wanted, tolerance=1e-6):
    assert np.abs(got - np.asarray(wanted)).max() <= tolerance * np.abs(wanted).max()


def assert_is(learner, by_hand, tolerance=1e-6):
    def fit(y):
        return np.array([by_hand(X, y, query) for query in QUERIES])

    close(sl.predict(learner, X, Y, QUERIES), fit(Y), tolerance)
    columns = [(fit(Y + step) - fit(Y - step)) / 2e-6 for step in 1e-6 * np.eye(len(Y))]
    close(sl.jacobian(learner, X, Y, QUERIES), np.stack(columns, 1), tolerance)


def assert_is_gpt2(learner, weights=GPT2):
    close(
        sl.predict(learner, X, Y, QUERIES), [gpt2_by_hand(weights, X, Y, q) for q in QUERIES], 1e-4
    )


def test_the_original_models_own_answers(shared):
    files = sorted((shared / "reference" / "checkpoints").glob("*/expected*.json"))
    assert files
    for file in files:
        snapshot = file.stem.removeprefix("expected").lstrip("_")
        learner = sl.load(
            file.parent / f"{snapshot}.pt" if snapshot else file.parent, dtype="float64"
        )
        wanted = json.loads(file.read_text())
        prompt = wanted["x"], wanted["y"], wanted["x_query"]
        close(sl.predict(learner, *prompt), wanted["prediction"], 1e-10)
        close(sl.jacobian(learner, *prompt), wanted["jacobian"], 1e-10)
        close(sl.degrees_of_freedom(learner, *prompt[:2]), wanted["df"], 1e-10)


@pytest.mark.parametrize("heads", [1, 2, 8])
def test_gpt2_against_a_plain_loop(tmp_path, heads):
    run = write_run(tmp_path, GPT2, config(model={"n_head": heads}))
    assert_is(sl.load(run, dtype="float64"), partial(gpt2_by_hand, GPT2, heads=heads))


@pytest.mark.parametrize("activation", ["relu", "softmax", None])
@pytest.mark.parametrize("normalize", [True, False, None])
def test_the_encoder_against_a_plain_loop(tmp_path, activation, normalize):
    written = {"encoder_activation": activation, "normalize_attn": normalize}
    model = {key: value for key, value in written.items() if value is not None}
    learner = sl.load(write_run(tmp_path, ENCODER, config("EncoderTF", model)), dtype="float64")
    settings = {"activation": activation or "relu", "normalize": normalize is not False}
    assert_is(learner, partial(encoder_by_hand, ENCODER, **settings))


def test_the_position_table_limits_the_context(tmp_path):
    learner = sl.load(write_run(tmp_path, GPT2, config()))
    assert sl.predict(learner, np.ones((8, 2)), np.ones(8)).shape == (8,)
    with pytest.raises(sl.InputError, match="at most 8 rows"):
        sl.predict(learner, np.ones((9, 2)), np.ones(9))


def prefixed(prefix):
    return OrderedDict((prefix + key, value) for key, value in GPT2.items())


COMPANY = {
    "loss": np.float64(0.1),
    "history": np.arange(3),
    "args": argparse.Namespace(out=Path("runs"), device=torch.device("cpu"), tags={"a"}),
    "version": torch.__version__,
    "rng": torch.get_rng_state(),
}


@pytest.mark.parametrize(
    ("saved", "options"),
    [
        ({"state_dict": prefixed("model.")}, {}),
        ({"model_state_dict": prefixed("module._orig_mod."), **COMPANY}, {}),
        ({"model": GPT2, **COMPANY}, {"pickle_protocol": 5}),
        ({"net": prefixed("_orig_mod."), "epoch": 3, "loss_weight": 0.5}, {"pickle_protocol": 4}),
        ({"model": {"state_dict": GPT2}, "config": {"class_weight": 2}}, {}),
        ({"state_dict": GPT2, **COMPANY}, {"_use_new_zipfile_serialization": False}),
        ({k: torch.nn.Parameter(v, requires_grad=False) for k, v in GPT2.items()}, {}),
        ({k: v.t().contiguous().t() if v.ndim == 2 else v for k, v in GPT2.items()}, {}),
    ],
)
def test_ordinary_wrappers_open(tmp_path, saved, options):
    torch.save(saved, tmp_path / "weights.ckpt", **options)
    assert_is_gpt2(sl.load(tmp_path / "weights.ckpt", heads=2))


@pytest.mark.parametrize("zip_format", [True, False])
@pytest.mark.parametrize("dtype", [torch.int64, torch.uint32, torch.uint16])
def test_an_averaged_model_opens_with_its_counters(tmp_path, zip_format, dtype):
    state = {f"module.{key}": value for key, value in GPT2.items()}
    state["n_averaged"] = torch.tensor(3, dtype=dtype)
    others = {"seed": torch.ones(2, dtype=dtype), "scales": torch.ones(2).to(torch.float8_e5m2)}
    saved = {"model_state_dict": state} | others
    torch.save(saved, tmp_path / "w.pt", _use_new_zipfile_serialization=zip_format)
    safetensors.torch.save_file(state, tmp_path / "w.safetensors")
    for name in ("w.pt", "w.safetensors"):
        assert_is_gpt2(sl.load(tmp_path / name, heads=2))


def test_a_file_without_checksums_opens(tmp_path):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(GPT2, tmp_path / "w.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert_is_gpt2(sl.load(tmp_path / "w.pt", heads=2))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_open_in_either_format(tmp_path, dtype):
    weights = {key: value.to(dtype) for key, value in GPT2.items()}
    torch.save(weights, tmp_path / "w.pt")
    safetensors.torch.save_file(weights, tmp_path / "w.safetensors")
    for name in ("w.pt", "w.safetensors"):
        assert_is_gpt2(sl.load(tmp_path / name, heads=2), weights)


def test_tensors_tagged_for_a_gpu_open(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    run = write_run(tmp_path, GPT2, config())
    assert b"cuda:0" in (run / "state.pt").read_bytes()
    assert_is_gpt2(sl.load(run))


def test_a_run_opens_however_it_arrives(tmp_path):
    earlier = {step: gpt2_weights(seed=step) for step in (30, 200)}
    run = write_run(tmp_path / "out" / "mine", GPT2, config(), earlier)
    (run / "wandb").mkdir()
    (run / "wandb" / "config.yaml").write_text("model: {family: lstm}")
    (run / "._state.pt").write_text("a resource fork")
    flat = Path(shutil.make_archive(tmp_path / "flat", "zip", run))
    nested = Path(shutil.make_archive(tmp_path / "nested", "zip", tmp_path, "out"))
    dropped = [(path.name, path.read_bytes()) for path in run.iterdir() if path.is_file()]
    for learner in (
        *map(sl.load, (run, run.parent, run / "state.pt", flat, nested)),
        discovery.open_uploads(dropped, {}),
        discovery.open_uploads([(nested.name, nested.read_bytes())], {}),
    ):
        assert_is_gpt2(learner)
        assert list(learner.origin.snapshots) == [30, 200]
        assert_is_gpt2(learner.origin.snapshots[30], earlier[30])
    assert sl.load(run).label == "mine"
    assert_is_gpt2(sl.load(nested, step=30), earlier[30])
    assert_is_gpt2(sl.load(run / "model_30.pt"), earlier[30])
    (run / "state.pt").unlink()
    assert_is_gpt2(sl.load(run), earlier[200])


def test_bare_weights_are_never_guessed(tmp_path):
    torch.save(GPT2, tmp_path / "g.pt")
    torch.save(ENCODER, tmp_path / "e.pt")
    (tmp_path / "config.yaml").write_text("some: other project")
    for name, settings, wanted in [
        ("g.pt", {}, "heads"),
        ("g.pt", {"heads": 3}, "does not split"),
        ("e.pt", {}, "activation"),
        ("e.pt", {"activation": "relu"}, "normalize"),
        ("e.pt", {"activation": "gelu", "normalize": True}, "softmax"),
        ("e.pt", {"heads": 2}, "Unknown setting"),
    ]:
        with pytest.raises(sl.InputError, match=wanted):
            sl.load(tmp_path / name, **settings)
    assert_is_gpt2(from_command_line(f"{tmp_path}/g.pt:heads=2"))
    learner = from_command_line(f"{tmp_path}/e.pt:activation=softmax,normalize=false,dtype=float64")
    assert_is(learner, partial(encoder_by_hand, ENCODER, activation="softmax", normalize=False))
    assert sl.describe(learner).task is None


@pytest.mark.parametrize(
    ("written", "settings"),
    [({"n_layer": 3}, {}), ({"family": "EncoderTF"}, {}), ({"n_dims": 5}, {}), ({}, {"heads": 4})],
)
def test_a_config_that_contradicts_the_weights_is_refused(tmp_path, written, settings):
    with pytest.raises(sl.InputError, match="config"):
        sl.load(write_run(tmp_path, GPT2, config(model=written)), **settings)


def noisy(**options):
    return {"name": "noisy_linear_regression", "kwargs": {"noise_std": 0.5} | options}


@pytest.mark.parametrize(
    ("training", "ridge"),
    [
        ({"task": "noisy_linear_regression", "task_kwargs": {"noise_std": 0.5}}, 0.25),
        ({"tasks": [noisy(scale=2)]}, 0.25 / 4),
        ({"tasks": [noisy(normalize_w=True, renormalize_ys=False)]}, 0.25 * 2),
        ({"tasks": [noisy(noise_std="5e-1")]}, 0.25),
    ],
)
def test_the_reference_is_the_runs_own_ridge(tmp_path, training, ridge):
    found = sl.describe(sl.load(write_run(tmp_path, GPT2, config(**training))))
    assert (found.d, found.trained_n, found.noise) == (2, 6, 0.5)
    close(sl.jacobian(found.reference, X, Y), X @ np.linalg.solve(X.T @ X + ridge * np.eye(2), X.T))


@pytest.mark.parametrize(
    ("training", "task"),
    [
        (
            {"task": "sparse_linear_regression", "task_kwargs": {"sparsity": 1}},
            "sparse:d=2,noise=0.0,active=1",
        ),
        (
            {"tasks": [noisy(normalize_w=True), noisy(normalize_w=True, noise_std=0.1)]},
            "linear:d=2,noise=0.5+linear:d=2",
        ),
        ({"tasks": [noisy(renormalize_ys=True)]}, None),
        ({"tasks": [noisy(), {"name": "decision_tree"}]}, None),
        ({"num_tasks": 16}, None),
        ({"data": "uniform"}, None),
    ],
)
def test_other_tasks_are_matched_exactly_or_not_at_all(tmp_path, training, task):
    found = sl.describe(sl.load(write_run(tmp_path, GPT2, config(**training))))
    assert found.task == task and (found.reference is None) == (task is None)


def test_classifiers_read_0_and_1_and_give_probabilities(tmp_path):
    labels, classes = 1.0 * (Y > 0), {"name": "linear_classification"}
    logits = np.array([encoder_by_hand(ENCODER, X, 2 * labels - 1, q) for q in QUERIES])
    pure = write_run(tmp_path / "pure", ENCODER, config("EncoderTF", tasks=[classes]))
    mixed = write_run(tmp_path / "mixed", ENCODER, config("EncoderTF", tasks=[noisy(), classes]))
    for learner in (sl.load(pure), sl.load(mixed, binary=True)):
        close(sl.predict(learner, X, labels, QUERIES), 1 / (1 + np.exp(-logits)), 1e-5)
    assert_is(sl.load(mixed, dtype="float64"), partial(encoder_by_hand, ENCODER))
    assert sl.describe(sl.load(mixed)).noise == 0.5


def test_an_unfinished_curriculum_is_pointed_out(tmp_path):
    settings = config()
    settings["training"]["curriculum"]["points"] |= {"start": 3, "interval": 400}
    assert "n = 4" in sl.load(write_run(tmp_path, GPT2, settings)).origin.notes[0]


def test_a_converted_model_saves_as_one_of_ours(tmp_path):
    learner = sl.load(write_run(tmp_path / "run", GPT2, config()))
    sl.save(learner, tmp_path / "ours.safetensors")
    again = sl.load(tmp_path / "ours.safetensors")
    assert_is_gpt2(again)
    assert sl.describe(again) == sl.describe(learner)


def test_a_run_opens_at_a_step_and_describes_its_task(tmp_path):
    write_run(tmp_path / "my-run", GPT2, config(), {200: gpt2_weights(seed=200)})
    assert_is_gpt2(sl.load(tmp_path / "my-run", step=200), gpt2_weights(seed=200))
    found = sl.describe(tmp_path / "my-run")
    prompt = sl.sample(found.task, n=found.trained_n)
    assert sl.jacobian(found.reference, prompt.x, prompt.y).shape == (6, 6)


@pytest.mark.parametrize(("norms", "mlp"), [(False, True), (False, False), (True, False)])
def test_an_encoder_with_parts_switched_off_is_right_or_asked_about(tmp_path, norms, mlp):
    unused = [key for key in ENCODER if key.startswith("_lns_2" if norms else "_lns")]
    weights = ENCODER | {key: torch.full((8,), float(key.endswith("weight"))) for key in unused}
    run, answers = write_run(tmp_path, weights, config("EncoderTF")), {}
    if not norms:
        with pytest.raises(sl.InputError, match=r"switched off.*Give the answer.*norms=…, mlp=…"):
            sl.load(run)
        answers = {"norms": norms, "mlp": mlp}
    by_hand = partial(encoder_by_hand, weights, norms=norms, mlp=mlp)
    assert_is(sl.load(run, dtype="float64", **answers), by_hand)


def test_runs_in_folders_of_one_name_are_told_apart(tmp_path):
    names = ["decision_tree", "linear_regression", "relu_2nn", "sparse"]
    for seed, name in enumerate(names):
        write_run(tmp_path / "models" / name / "pretrained", gpt2_weights(seed=seed), config())
    zipped = shutil.make_archive(tmp_path / "models", "zip", tmp_path, "models")
    for source in (zipped, tmp_path / "models"):
        with pytest.raises(
            sl.InputError, match="decision_tree, linear_regression, relu_2nn and sp"
        ):
            sl.load(source)
        learner = from_command_line(f"{source}:run=relu_2nn")
        assert learner.label == "relu_2nn"
        assert_is_gpt2(learner, gpt2_weights(seed=2))
    assert sl.load(tmp_path / "models" / "sparse" / "pretrained").label == "sparse"


@pytest.mark.parametrize("name", ["0.10", "007"])
def test_a_run_may_be_named_by_a_number(tmp_path, name):
    for each in ("0.10", "007", "1"):
        write_run(tmp_path / each, GPT2, config())
    assert from_command_line(f"{tmp_path}:run={name}").label == name


def test_a_mixture_with_a_noiseless_part_has_its_bayes_rule(tmp_path):
    exact = {"name": "linear_regression", "kwargs": {"normalize_w": True}}
    run = write_run(tmp_path, GPT2, config(tasks=[noisy(normalize_w=True), exact]))
    reference = sl.describe(sl.load(run)).reference
    close(sl.jacobian(reference, X, X @ [1.0, -2.0]), X @ np.linalg.pinv(X))
    close(sl.jacobian(reference, X, Y), X @ np.linalg.solve(X.T @ X + 0.5 * np.eye(2), X.T))
    kernel, y = X[:1] @ X[0] / 2, Y[0]  # one row cannot tell the two levels apart
    variances = kernel + np.array([0.25, 0])
    evidence = np.exp(-(y**2) / variances / 2) / np.sqrt(variances)
    close(sl.predict(reference, X[:1], [y]), evidence @ (kernel / variances) * y / evidence.sum())
