"""A file that is damaged, oversized or not ours gets a message, and runs nothing."""

import contextlib
import io
import os
import pickle
import shutil
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from runs_support import config, gpt2_weights, write_run

import smootherlab as sl
from smootherlab.checkpoints import container, discovery, limits, native
from smootherlab.loading import from_command_line, load_name
from smootherlab.training.recipe import read_recipe
from smootherlab.training.trainer import Trainer

GPT2 = gpt2_weights(depth=1)
X, Y = np.eye(2), np.array([1.0, -0.5])


def saved(value, **options):
    stream = io.BytesIO()
    torch.save(value, stream, **options)
    return stream.getvalue()


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def opened(content, name="w.pt", **options):
    return discovery.open_uploads([(name, content)], options)


GOOD = saved(GPT2)
OURS = native.to_bytes(opened(GOOD, heads=2))
WIDE = {
    k: torch.zeros(()).expand([512 * s if s % 8 == 0 else s for s in v.shape])
    for k, v in GPT2.items()
}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"x,y\n1,2\n", "text"),
        (b"version https://git-lfs.github.com/spec/v1", "LFS"),
        (bytes(range(1, 200)), "not a checkpoint"),
        (GOOD[: len(GOOD) // 2], "cut short"),
        (OURS[:-10], "cut short"),
        (OURS[:-1] + bytes([OURS[-1] ^ 1]), "checksum"),
        (saved(torch.nn.Linear(2, 2)), "whole pickled module.*state_dict"),
        (saved(torch.nn.Linear(2, 2).state_dict()), "unknown model .weight, bias"),
        (saved(torch.ones(3)), "no named tensors"),
        (saved({"a": GPT2, "ema": GPT2}), "several models"),
        (saved(GPT2 | {"_backbone.h.0.gate.weight": torch.ones(8)}), "also holds"),
        (saved({k: v for k, v in GPT2.items() if "ln_f" not in k}), "lacks"),
        (saved(GPT2 | {"_read_in.weight": torch.ones(8)}), "lacks"),
        (saved(GPT2 | {"_read_out.weight": torch.ones(2, 8)}), "another shape"),
        (saved(GPT2 | {"_read_out.bias": torch.tensor([np.nan])}), "NaN"),
        (saved({k: v.to(torch.int8) for k, v in GPT2.items()}), "integer"),
        (saved(GPT2 | {"_read_in.weight": torch.zeros(1).expand(10**5, 10**5)}), "limit"),
        (saved(WIDE), "limit"),
        (pickle.dumps({"a": 1}), "plain pickle"),
        (b"\x80\x02}" + b")" + b"\x85" * 200_000 + b"Ns.", "plain pickle"),
        (zipped({"m/data.pkl": b"", "m/constants.pkl": b""}), "TorchScript"),
        (zipped({"notes.txt": b"hello"}), "no weights"),
        (zipped({"a/state.pt": GOOD, "b/state.pt": GOOD}), "2 runs"),
        (zipped({"state.pt": zipped({"state.pt": GOOD})}), "is a zip"),
        (zipped({"state.pt": GOOD, "config.yaml": b"model: ["}), "not plain YAML"),
        (zipped({"state.pt": GOOD, "config.yaml": b"a: !!python/name:os.getcwd"}), "plain YAML"),
        (zipped({"state.pt": GOOD, "config.yaml": b"a: &a 1\nb: [" + b"*a," * 99 + b"]"}), "alias"),
        (zipped({"state.pt": GOOD, "config.yaml": b"[" * 99 + b"]" * 99}), "plain YAML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_message_says_what_was_found(content, message):
    with pytest.raises(sl.InputError, match=message):
        opened(content, **({} if container.is_safetensors(content) else {"heads": 2}))


@pytest.mark.parametrize("zip_format", [True, False])
def test_a_pickle_runs_nothing(tmp_path, zip_format):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    state = {"state_dict": GPT2, "extra": MakesFolder()}
    with pytest.raises(sl.InputError, match="mkdir"):
        opened(saved(state, _use_new_zipfile_serialization=zip_format), heads=2)
    assert not (tmp_path / "ran").exists()


def test_an_upload_never_reaches_the_disk(tmp_path):
    run = write_run(tmp_path / "run", GPT2, config(model={"n_layer": 1}))
    with pytest.raises(sl.InputError, match="heads"):  # the config beside that name is not read
        opened(GOOD, str(run / "state.pt"))
    with pytest.raises(sl.InputError, match="Unknown learner"):
        load_name(str(run))
    opened(zipped({f"{tmp_path}/escaped/state.pt": GOOD}), "run.zip", heads=2)
    assert not (tmp_path / "escaped").exists()


def test_sizes_are_refused_before_anything_is_read(tmp_path, monkeypatch):
    with (tmp_path / "big.pt").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 2**20)
    with pytest.raises(sl.InputError, match="limit of 2 GB"):
        sl.load(tmp_path / "big.pt")
    monkeypatch.setattr(limits, "SMALL_BYTES", 2**20)
    for name in ("state.pt", "w/data.pkl"):
        with pytest.raises(sl.InputError, match="unpacked"):
            opened(zipped({name: bytes(2**21)}))


def traced_refusal(source):
    """The message, and the most memory that Python took on the way to it."""
    tracemalloc.start()
    try:
        with pytest.raises(sl.InputError) as refusal:
            sl.load(source)
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("in_zip", [False, True])
@pytest.mark.parametrize("file", ["a.safetensors", "a.pt", "old.pt", "a.onnx"])
def test_too_many_weights_are_refused_from_the_index(file, in_zip, tmp_path, monkeypatch):
    tensors, path = {name: torch.zeros(3_000_000) for name in "ab"}, tmp_path / file
    content = {
        "a.safetensors": lambda: container.pack(tensors, {"kind": "transformer"}),
        "a.pt": lambda: saved(tensors),
        "old.pt": lambda: saved(tensors, _use_new_zipfile_serialization=False),
        "a.onnx": lambda: b"\x08\x0a\x12" + bytes(24_000_000),
    }[file]()
    if in_zip:
        with zipfile.ZipFile(path := tmp_path / "run.zip", "w") as archive:
            archive.writestr(file, content)
    else:
        path.write_bytes(content)
    for name in ("MAX_NUMBERS", "MAX_GRAPH_BYTES"):
        monkeypatch.setattr(limits, name, 5_000_000)
    monkeypatch.setattr(limits, "MAX_INDEX_BYTES", 2**20)
    message, peak = traced_refusal(path)
    assert ("22.89 MB" if file == "a.onnx" else "6,000,000 numbers") in message
    assert "config.yaml" not in message
    assert peak < (40e6 if in_zip and ".pt" in file else 4e6)  # zipfile seeks 16 MB at a time


def test_a_size_just_over_its_limit_is_told_from_the_limit():
    with pytest.raises(sl.InputError, match="2,147,483,649 bytes, over the limit of 2 GB"):
        limits.require_size("It", 2**31 + 1, 2**31)


OLD = saved(GPT2, _use_new_zipfile_serialization=False)


@settings(max_examples=200)
@given(st.sampled_from([GOOD, OLD, OURS]), st.integers(0, 10**6), st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_harmless(content, place, bit):
    damaged = bytearray(content)
    damaged[place % len(content)] ^= 1 << bit
    with contextlib.suppress(sl.InputError):
        learner = opened(bytes(damaged), **({} if content is OURS else {"heads": 2}))
        if content is not OLD:  # which has no checksum
            assert learner.key == opened(content, **({} if content is OURS else {"heads": 2})).key


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "d", "loss"]), inner)
    ),
    max_leaves=4,
)


@settings(max_examples=100)
@given(st.data(), JSON | st.sampled_from([10**5, 10**12, 10**30]))
def test_any_header_opens_or_is_refused(data, value):
    tensors, header = container.unpack(OURS, "ours")
    table = data.draw(st.sampled_from([header, header["architecture"]]))
    table[data.draw(st.sampled_from([*table, "log"]))] = value
    content = container.pack(tensors, header)
    with contextlib.suppress(sl.InputError):
        assert sl.predict(opened(content), X, Y).shape == (2,)


def test_a_training_folder_opens_finished_or_not(tmp_path):
    trainer, run = Trainer(read_recipe("depth-1", 2)), tmp_path / "mine"
    header = native.contents(trainer.learner())[1]
    container.write(run / "state.safetensors", trainer.state(), header | {"kind": "run"})
    assert not sl.load(run).traits.history["log"]["loss"]
    trainer.advance()
    sl.save(trainer.learner(), run / "model.safetensors")
    for source in (run, run / "model.safetensors", shutil.make_archive(run, "zip", run)):
        learner = sl.load(source)
        assert learner.label == "mine" and len(learner.traits.history["log"]["loss"]) == 1


def test_only_the_command_line_runs_a_python_file(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    script = tmp_path / "mine.py"
    (tmp_path / "beside_mine.py").write_text("FACTOR = 2")
    script.write_text(
        "from beside_mine import FACTOR\n"
        "def learner(x, y, x_query):\n    return FACTOR * y.mean().expand(len(x_query))\n"
    )
    learner = from_command_line(f"{script}::learner")
    assert learner.label == "mine" and sl.degrees_of_freedom(learner, X, Y) == pytest.approx(2)
    for load, spec, message in [
        (sl.load, f"{script}::learner", "only the command line"),
        (from_command_line, f"{script}::lerner", "Did you mean 'learner'"),
        (from_command_line, str(script), "::learner"),
        (from_command_line, f"{tmp_path}/none.py::learner", "no Python file"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            load(spec)
    script.write_text("x = 1\nimport not_installed_anywhere")
    with pytest.raises(sl.InputError, match="line 2, with ModuleNotFoundError"):
        from_command_line(f"{script}::learner")
