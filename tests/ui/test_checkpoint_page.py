import re
import shutil
from pathlib import Path

import pytest
import torch
from pages_support import open_page
from runs_support import config, encoder_weights, gpt2_weights, write_run

import smootherlab as sl
from smootherlab.assets import ROOT
from smootherlab.loading import as_learner
from smootherlab.serving import OPTIONS, Offered


@pytest.fixture
def page():
    return open_page("your_checkpoint.py", learner="bayes", n=4)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where the exported code looks for the files
    return write_run(
        tmp_path, gpt2_weights(), config(), {n: gpt2_weights(seed=n) for n in (30, 200)}
    )


def drop(page, *paths):
    uploader = page.app.file_uploader[0]
    uploader._files = list(uploader._get_files_to_register())  # a browser keeps earlier files
    for path in paths:
        uploader.upload(path.name, path.read_bytes())
    return page.run()


def box(page, label):
    return next(box for box in page.app.selectbox if box.label == label)


def test_a_run_shows_its_kernel_and_snapshots_to_its_visitor_alone(page, run):
    drop(page, *sorted(run.iterdir()))
    assert "GPT-2" in page.text and "n = 6" in page.text and "Bayes" in page.text
    assert "of J unexplained" in page.text and next(iter(page.exports)) == "filter"
    assert list(page.table("df-over-training").step) == [30, 200, 1000]
    page.check_exports()
    page.app.switch_page("kernels.py")
    assert box(page.run(), "Learner").value == "your run"
    assert "your run" not in box(open_page("kernels.py", learner="bayes", n=4), "Learner").options


def test_bare_weights_wait_for_answers(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(encoder_weights(), tmp_path / "bare.pt")
    drop(page, tmp_path / "bare.pt")
    box(page, "Attention activation").set_value("softmax")
    assert not page.run().charts
    box(page, "Attention divided by n + 1").set_value(False)
    assert box(page.run(), "Learner").value == "bare (activation=softmax,normalize=false)"
    assert "unknown" in page.text
    page.check_exports()


def test_files_may_come_one_by_one_after_a_bad_one(page, run):
    (run / "bad.pt").write_bytes((run / "state.pt").read_bytes()[:900])
    assert "cut short" in drop(page, run / "bad.pt").text
    assert box(drop(page, run / "state.pt"), "Attention heads").value is None
    assert box(drop(page, run / "config.yaml"), "Learner").value == "your run"


def test_a_snapshot_with_its_config_is_not_taken_for_the_model_before_it(page, run):
    sl.save("depth-1", run / "mine.safetensors")
    drop(drop(page, run / "mine.safetensors"), run / "model_30.pt", run / "config.yaml")
    assert "GPT-2" in page.text and "at step 30" in page.text
    assert "mine" in box(page, "Learner").options


def test_the_right_config_replaces_a_wrong_one(page, run):
    right = (run / "config.yaml").read_text()
    (run / "config.yaml").write_text(right.replace("n_layer: ", "n_layer: 1"))
    assert not drop(page, run / "state.pt", run / "config.yaml").charts
    (run / "config.yaml").write_text(right)
    assert box(drop(page, run / "config.yaml"), "Learner").value == "your run"


def test_each_answer_replaces_the_last_and_a_model_that_must_go_is_named(page, run, monkeypatch):
    monkeypatch.setattr("smootherlab.ui.picker.MAX_OWN", 1)
    drop(page, run / "state.pt")
    for heads in (1, 2):
        box(page, "Attention heads").set_value(heads)
        assert box(page.run(), "Learner").value.endswith(f"(heads={heads})") and not page.app.toast
    sl.save("depth-1", run / "mine.safetensors")
    assert "heads" in drop(page, run / "mine.safetensors").app.toast[0].value


def test_an_onnx_file_brings_its_task_and_a_table_is_sent_to_its_page(page):
    assert "/your-data" in drop(page, ROOT / "samples" / "cars.csv").text
    drop(page, ROOT / "tests" / "data" / "formats" / "kernel-1.onnx")
    assert "an ONNX graph" in page.text and box(page, "Task").value == "legendre:noise=0.2"


def test_one_of_our_files_shows_its_training_log(page, tmp_path):
    sl.save("depth-1", tmp_path / "mine.safetensors")
    assert "kernel-forming" in drop(page, tmp_path / "mine.safetensors").exports


def test_a_served_model_shows_its_checks_and_uploads_can_be_off(monkeypatch):
    mean = as_learner(lambda x, y, x_query: y.mean().expand(len(x_query)))
    monkeypatch.setattr(OPTIONS, "learners", {"mean": Offered(mean, "mine.py::learner")})
    monkeypatch.setattr(OPTIONS, "read_only", True)
    page = open_page("your_checkpoint.py", n=8)
    assert "Autograd agrees" in page.text and not page.app.file_uploader


def test_a_model_that_is_called_bayes_is_not_replaced_by_its_reference(monkeypatch):
    monkeypatch.setattr(OPTIONS, "learners", {"Bayes": Offered(as_learner("knn:k=2"), "knn:k=2")})
    page = open_page("your_checkpoint.py", n=8)
    assert set(page.table("kernels").query("learner == 'Bayes'").weight.round(9)) == {0, 0.5}
    page.check_exports()


def test_the_name_of_a_reference_stays_text(monkeypatch):
    def mean(x, y, x_query):
        return y.mean().expand(len(x_query))

    def first(x, y, x_query):
        return y[0].expand(len(x_query))

    first.name = "*bold*"
    mean.reference = as_learner(first)
    monkeypatch.setattr(OPTIONS, "learners", {"mean": Offered(as_learner(mean), "mine.py::mean")})
    said = [line.value for line in open_page("your_checkpoint.py", n=8).app.markdown]
    assert any(r"\*bold\*" in line for line in said) and not any("*bold*" in s for s in said)


def test_an_address_cannot_ask_for_very_wide_prompts():
    page = open_page("your_checkpoint.py", learner="ridge", task="linear:d=1000", n=4)
    assert page.app.toast and page.app.selectbox(key="control_task").value == "legendre"


def test_another_runs_config_never_changes_a_run_that_is_complete(page, run, tmp_path):
    first = drop(page, run / "state.pt", run / "config.yaml").table("kernels")
    other = tmp_path / "other" / "config.yaml"
    other.parent.mkdir()
    other.write_text(re.sub(r"n_head: \d+", "n_head: 1", (run / "config.yaml").read_text()))
    assert "config of another run?" in drop(page, other).text and not page.charts
    next(button for button in page.app.button if "earlier" in button.label).click()
    assert not page.run().table("kernels").equals(first)
    box(page, "Learner").set_value("your run")
    assert page.run().table("kernels").equals(first)


def test_a_zip_of_several_runs_asks_which(page, run, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("runs")
    for name in ("First", "second"):
        shutil.copytree(run, tmp_path / "models" / name / "pretrained")
    drop(page, Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "models")))
    assert box(page, "Run").options == ["First", "second"] and "GPT-2" not in page.text
    box(page, "Run").set_value("First")
    assert "GPT-2" in page.run().text
