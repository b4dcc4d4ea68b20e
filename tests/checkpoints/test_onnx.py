"""ONNX files: the right J, one file for a colleague, and nothing that can harm the server."""

import json
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from modules_support import Causal, Kernel, by_hand, close, kernel_jacobian, waves
from onnx import TensorProto, helper
from onnx_support import FREE, constant, earlier_sum, graph, model, node

import smootherlab as sl
from smootherlab import cli, progress
from smootherlab.checkpoints import discovery
from smootherlab.learners.external import runner, sandbox
from smootherlab.learners.external.graph import Input, in_order
from smootherlab.tasks.legendre import Legendre

TASK = sl.prior(waves, noise=0.2)
PROMPT = sl.sample(TASK, n=12)
X, Y = PROMPT.x, PROMPT.y
STORED = Path(__file__).parents[1] / "data" / "formats" / "kernel-1.onnx"


def opened(content):
    return discovery.open_uploads([("model.onnx", content)], {})


@pytest.mark.filterwarnings("error")
def test_a_file_of_format_version_1_opens_whole(tmp_path):
    learner = sl.load(STORED)
    close(sl.jacobian(learner, X, Y), kernel_jacobian(X, Y), 1e-3)
    close(sl.df_curve(learner, X, Y, [12]), kernel_jacobian(X, Y).trace(), 1e-3)
    bounds = sl.intervals(learner, X, Y)
    close(bounds.upper - bounds.fit, np.full(12, 0.3 * 1.644854), 1e-5)
    found = sl.describe(learner)
    assert (found.task, found.trained_n, found.d) == ("legendre:noise=0.2", 32, 1)
    studies = [sl.sure_study(m, 1, 4, n=8, task=TASK).df for m in (learner, Kernel())]
    close(*studies, 1e-2)
    shutil.copy(STORED, tmp_path / "no-suffix")
    assert sl.describe(sl.load(tmp_path / "no-suffix", trained_n=5)).trained_n == 5


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_module_travels_with_its_limits_and_its_prior(tmp_path, capsys):
    module, file = Causal(longest=40), tmp_path / "mine.onnx"
    sl.save(sl.load(module, task=TASK, trained_n=32), file)
    assert list(tmp_path.iterdir()) == [file] and b"modules_support" not in file.read_bytes()
    learner = sl.load(file)
    found = sl.describe(learner)
    assert (found.task, found.noise, found.trained_n, learner.traits.max_n) == (TASK, 0.2, 32, 39)
    for n in (1, 2, 16):
        prompt = sl.sample(found.task, n=n)
        fitted, jacobian = by_hand(module, prompt.x, prompt.y)
        close(sl.predict(learner, prompt.x, prompt.y), fitted, 1e-4)
        close(sl.jacobian(learner, prompt.x, prompt.y), jacobian, 1e-4)
    sl.save(sl.rescaled(learner), tmp_path / "again.onnx")
    again = sl.predict(tmp_path / "again.onnx", 100 * X, Y)
    close(again, sl.predict(sl.rescaled(learner), X, Y), 1e-4)
    np.savetxt(tmp_path / "table.csv", np.c_[X, Y], delimiter=",", header="x,y", comments="")
    assert cli.main(["inspect", str(file), "--data", str(tmp_path / "table.csv")]) == 0
    report = " ".join(capsys.readouterr().out.split())
    assert "causal" in report and "the Bayes tests are left out" in report


@pytest.mark.slow
def test_j_of_a_graph_that_runs_only_in_float32():
    learner = opened(earlier_sum(after=[node("Erf", ["fit"], ["out"])]))  # it has no float64 kernel
    slope = 0.2 / np.sqrt(np.pi) * np.exp(-((Y.sum() / 10) ** 2))
    close(sl.jacobian(learner, X, Y), np.full((12, 12), slope), 1e-3)


def test_a_file_of_format_version_2_opens_whole():
    learner = sl.load(STORED.with_name("kernel-2.onnx"))
    close(sl.jacobian(learner, X, Y), kernel_jacobian(X, Y), 1e-3)
    bounds = sl.intervals(learner, X, Y)
    close(bounds.upper - bounds.fit, np.full(12, 0.3 * np.log(10)), 1e-5)  # Laplace
    assert (sl.describe(learner).task, learner.traits.max_n) == ("legendre:noise=0.2", 40)
    with pytest.raises(sl.InputError, match="up to max_n = 40"):
        sl.load(STORED.with_name("kernel-2.onnx"), max_n=41)


@pytest.mark.parametrize("reference", ["spline:df=5", "depth-1", "depth-1:dtype=float64"])
def test_a_file_keeps_its_settings_and_any_reference_that_has_a_name(reference, tmp_path):
    settings = {"name": "mine", "difference_step": 0.01, "max_calls": 90}
    sl.save(sl.load(STORED, reference=sl.load(reference), **settings), tmp_path / "a.onnx")
    learner = sl.load(tmp_path / "a.onnx")
    assert (learner.label, sl.check(learner, X, Y).step) == ("mine", 0.01)
    assert learner.declared.max_calls == 90
    assert np.array_equal(*(sl.predict(m, X, Y) for m in (learner.traits.reference, reference)))


@pytest.mark.parametrize("reference", [Kernel(), sl.rescaled("depth-1")])
def test_a_reference_without_a_name_is_refused_and_the_advice_works(reference, tmp_path):
    with pytest.raises(sl.InputError, match="reference=None"):
        sl.save(sl.load(STORED, reference=reference), tmp_path / "a.onnx")
    sl.save(sl.load(STORED, reference=None), tmp_path / "a.onnx")
    given = sl.describe(sl.load(tmp_path / "a.onnx", reference=reference)).reference
    assert np.array_equal(sl.predict(given, X, Y), sl.predict(reference, X, Y))


@dataclass(frozen=True)
class OwnTask(Legendre):
    pass


@dataclass(frozen=True)
class OwnRidge(type(sl.load("ridge"))):
    pass


@pytest.mark.parametrize(
    ("learner", "file", "message"),
    [
        (OwnRidge(), "a.safetensors", "class is your own"),
        (sl.load(Kernel(), task=OwnTask()), "a.onnx", "class is your own"),
        ("ridge", "a.onnx", "safetensors"),
        (Kernel(), "a.safetensors", r"\.onnx"),
        (lambda x, y, x_query: x_query @ x.T @ y, "a.onnx", "batch axis"),
    ],
)
def test_what_cannot_be_saved_is_told_what_can(learner, file, message, tmp_path):
    with pytest.raises(sl.InputError, match=message):
        sl.save(learner, tmp_path / file)
    assert not list(tmp_path.iterdir())


def elsewhere():
    tensor = constant("weights", np.float32([0]))
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")
    return tensor


def in_a_branch(inner):
    branch = graph([inner], {}, "inner")
    chosen = node("If", ["yes"], ["out"], then_branch=branch, else_branch=branch)
    return earlier_sum(after=[chosen], constants=[constant("yes", True)], domains=["mine"])


def in_a_function(inner, domain="mine", name="Block", versions=(18, 1)):
    opsets = [helper.make_opsetid("", versions[0]), helper.make_opsetid(domain, versions[1])]
    function = helper.make_function(domain, name, ["fit"], ["inner"], [inner], opsets)
    call = node(name, ["fit"], ["out"], domain=domain)
    return earlier_sum(after=[call], domains=[domain], functions=[function])


EXTERNAL = node("Constant", [], ["inner"], value=elsewhere())
CUSTOM = node("Python", ["fit"], ["inner"], domain="mine")
SPARSE = helper.make_sparse_tensor(elsewhere(), constant("places", [0]), [1])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (earlier_sum(constants=[elsewhere()]), "external"),
        (in_a_branch(EXTERNAL), "external"),
        (in_a_function(EXTERNAL), "external"),
        (in_a_branch(node("Constant", [], ["inner"], sparse_value=SPARSE)), "external"),
        (in_a_branch(CUSTOM), "custom"),
        (in_a_function(CUSTOM), "custom"),
        (earlier_sum(after=[node("Gelu", ["fit"], ["out"], domain="com.microsoft")]), "custom"),
        (earlier_sum(after=[node("NoSuchOperator", ["fit"], ["out"])]), "custom"),
        (earlier_sum()[:-20], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_screen_looks_everywhere(content, reason):
    with pytest.raises(runner.Refused, match=reason):
        runner.screened(content)


@pytest.mark.parametrize(
    ("domain", "versions"),
    [("com.microsoft", (18, 1)), ("custom.Block.1", (18, 18)), ("mine", (14, 1))],
    ids=["named as a runtime's operator", "as jax2onnx writes it", "of an older opset"],
)
def test_local_functions_are_written_out(domain, versions):
    content = in_a_function(node("Neg", ["fit"], ["inner"]), domain, "Gelu", versions)
    assert {each.domain for each in runner.screened(content).graph.node} == {""}


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"xs": [8, "n", 1], "ys": [8, "n"]}, "fixed batch size of 8.*dynamic_shapes"),
        ({"xs": ["b", 40, 1], "ys": ["b", 40]}, "fixed length of 40.*dynamic_shapes"),
        (FREE | {"query": ["b", 1, 1]}, "fixed length of 1, in its input query"),
        (FREE | {"mask": ["b", "n"]}, r"inputs xs \(b, n, 1\), ys \(b, n\) and mask"),
        ({"image": ["b", 3, 32, 32]}, "Export it again"),
    ],
)
def test_other_inputs_are_told_how_to_export_again(shapes, message):
    with pytest.raises(sl.InputError, match=message):
        in_order([Input(name, "tensor(float)", shape) for name, shape in shapes.items()], "a.onnx")


def test_inputs_may_come_in_any_order():
    shapes = {"a_query": ["u1", "u2", 1], "labels": ["u3", "u4"], "rows": ["u5", "u6", 1]}
    inputs = [Input(name, "tensor(float)", shape) for name, shape in shapes.items()]
    assert [each.name for each in in_order(inputs, "a.onnx")] == ["rows", "labels", "a_query"]


def with_header(header):
    found = onnx.ModelProto.FromString(earlier_sum())
    helper.set_model_props(found, {"smootherlab": json.dumps(header)})
    return found.SerializeToString()


def with_settings(**settings):
    return with_header({"format_version": 1, "settings": settings})


def with_outputs(*names):
    """Each is the sum of the earlier labels, except `prediction`, which is a tenth of that."""
    found = onnx.ModelProto.FromString(earlier_sum())
    found.graph.ClearField("output")
    for name in names:
        found.graph.node.append(
            node("Identity", ["fit" if name == "prediction" else "sum"], [name])
        )
        found.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    return found.SerializeToString()


def test_outputs_are_chosen_by_name():
    learner = opened(with_outputs("standard_deviation", "moment", "prediction"))
    assert sl.degrees_of_freedom(learner, X, Y) == pytest.approx(1.2)
    bounds = sl.intervals(learner, X, np.ones(12))
    close(bounds.upper, np.full(12, 1.2 + 12 * 1.644854), 1e-5)


RUNS_CODE = {"format_version": 2, "settings": {}, "distribution": {"family": "register_kl"}}
BAKED = {"after": [node("Reshape", ["fit", "shape"], ["out"])]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (earlier_sum(constants=[elsewhere()]), "external_data=False"),
        (earlier_sum(exclusive=0), "not causal"),
        (earlier_sum(**BAKED, constants=[constant("shape", [-1, 13])]), "fixed when it was traced"),
        (with_header({"format_version": 3, "settings": {}}), "Upgrade"),
        (with_header(RUNS_CODE), "unknown distribution"),
        (with_outputs("first", "second"), "outputs first and second.*output_names"),
        (with_settings(task="priors.py::waves"), "is code"),
        (with_settings(task={"name": "linear", "d": 10**9}), "at most 1024"),
        (with_settings(task={"name": "linear", "d": 9}), "dimension 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_upload_is_refused_with_its_cause(content, message):
    with pytest.raises(sl.InputError, match=message):
        opened(content)


def endless():
    body = graph([node("Sin", ["value"], ["next"])], {"value": None}, "next")
    for place, (name, kind) in enumerate([("step", TensorProto.INT64), ("go", TensorProto.BOOL)]):
        body.input.insert(place, helper.make_tensor_value_info(name, kind, []))
    body.node.append(node("Identity", ["go"], ["again"]))
    body.output.insert(0, helper.make_tensor_value_info("again", TensorProto.BOOL, []))
    loop = node("Loop", ["steps", "yes", "ys"], ["out"], body=body)
    return model([loop], constants=[constant("steps", 2**62), constant("yes", True)])


def huge(size):
    nodes = [
        node("ReduceSum", ["ys"], ["one"], keepdims=0),
        node("Expand", ["one", "size"], ["many"]),
        node("ReduceSum", ["many"], ["total"], keepdims=0),
        node("Add", ["ys", "total"], ["out"]),
    ]
    return model(nodes, constants=[constant("size", [size])])


@pytest.mark.slow
def test_a_graph_is_stopped_at_its_memory_limit_and_the_next_one_runs():
    with pytest.raises(sl.InputError, match="memory"):
        opened(huge(10**11))
    close(sl.jacobian(opened(earlier_sum()), X, Y), np.full((12, 12), 0.1), 1e-3)


@pytest.mark.slow
def test_memory_is_also_watched_from_outside_and_a_lost_process_is_replaced(monkeypatch):
    learner = opened(earlier_sum())
    with sandbox.process_for(learner.graph.content, learner.graph.key, "") as process:
        process.close()
    close(sl.predict(learner, X, Y), np.full(12, Y.sum() / 10), 1e-5)
    with sandbox.process_for(learner.graph.content, learner.graph.key, "") as process:
        monkeypatch.setattr(process, "_memory", 2**20)  # below the limit that it set itself
        ys = np.ones((2000, 4000), np.float32)
        header, blobs = runner.packed([ys[..., None], ys])
        with pytest.raises(sandbox.OverLimit, match="memory"):
            for _ in range(100):
                process.ask(header | {"inputs": ["xs", "ys"], "outputs": ["out"]}, blobs)


@pytest.mark.slow
def test_a_graph_that_loops_takes_one_limit_and_stops_when_cancelled(monkeypatch):
    started, start = [], sandbox.GraphProcess.__init__

    def recording(self, *arguments):
        start(self, *arguments)
        started.append(self)

    def cancel(share):
        if started:
            raise KeyboardInterrupt

    monkeypatch.setattr(sandbox.GraphProcess, "__init__", recording)
    with pytest.raises(KeyboardInterrupt), progress.listening(cancel):
        opened(endless())
    assert not started.pop().alive
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 0.5)
    with pytest.raises(sl.InputError, match="took over"):
        opened(endless())
    assert len(started) == 1


@pytest.mark.slow
def test_a_graph_that_loops_ends_with_its_parents_pipe():
    process = sandbox.GraphProcess(endless(), "endless", "a.onnx")
    header, blobs = runner.packed([np.ones((1, 3, 1)), np.ones((1, 3))])
    runner.send(process._child.stdin, header | {"inputs": ["xs", "ys"], "outputs": ["out"]}, blobs)
    threading.Timer(0.3, process._child.stdin.close).start()
    assert process._child.wait(60) == 0  # and not the signal of its own limit
    process.close()


def test_an_unknown_state_dict_is_answered_with_three_lines(tmp_path):
    torch.save(Causal().state_dict(), tmp_path / "weights.pt")
    with pytest.raises(sl.InputError) as refusal:
        sl.load(tmp_path / "weights.pt")
    message, *lines = str(refusal.value).splitlines()
    assert "state_dict" not in message and len(lines) == 3
    assert lines[-1] == 'sl.save(learner, "model.onnx")'
    compile("\n".join(lines), "advice", "exec")
