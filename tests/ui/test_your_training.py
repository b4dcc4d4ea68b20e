import re

import numpy as np
import pytest
import torch
from pages_support import open_page

import smootherlab as sl
from smootherlab.assets import ROOT
from smootherlab.checkpoints import native
from smootherlab.fingerprint import fingerprint
from smootherlab.serving import OPTIONS
from smootherlab.training.bursts import Run, burst
from smootherlab.training.recipe import recipe_from
from smootherlab.training.trainer import Trainer
from smootherlab.ui.service import limits

TINY = recipe_from({"n": 8, "steps": 6, "precision": "float32", "model": {"depth": 1, "width": 16}})


def training_page(**parameters):
    return open_page("your_training.py", **parameters)


def small_page():
    return training_page(layers=1, width=16, steps=50, terms=1)


def click(page, label):
    next(button for button in page.app.button if button.label == label).click()
    return page.run()


def test_before_training_it_shows_what_there_is_to_learn():
    page = training_page()
    assert "Press **Train**" in page.text
    page.check_exports()


def test_the_link_of_the_lesson_asks_for_straight_lines():
    lesson = (ROOT / "docs" / "lesson.md").read_text(encoding="utf-8")
    [(name, value)] = re.findall(r"/your-training\?(\w+)=(\w+)\)", lesson)
    entries = training_page(**{name: value}).table("kernels")
    assert entries.query("query == label").weight.sum() == pytest.approx(2, abs=0.01)


def test_a_model_trains_and_its_file_recomputes_the_figures(tmp_path, monkeypatch):
    page = click(small_page(), "Train")
    assert "Finished 50 steps" in page.text
    model = page.app.session_state["training_run"].model
    losses = sl.training_log(model).losses.loss
    assert losses.tail(10).mean() < 0.75 * losses.head(10).mean()
    (tmp_path / "my-model.safetensors").write_bytes(native.to_bytes(model))
    monkeypatch.chdir(tmp_path)
    assert set(page.exports) == {"training", "kernels", "fits"}
    page.check_exports()


def test_each_trained_model_is_in_the_picker_once():
    page = click(small_page(), "Train")
    page.slider("Steps").set_value(100)
    own = click(page.run(), "Train a new model").app.session_state["own_learners"]
    assert [len(sl.training_log(offered.learner).losses) for offered in own.values()] == [50, 100]


def test_a_run_ends_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(limits, "TRAINING_SECONDS", 1e-9)
    page = click(training_page(layers=1, width=16, steps=3000), "Train")
    assert re.search(r"Stopped at step \d+, at the limit", page.text)
    assert "Continue" not in [button.label for button in page.app.button]


def test_an_address_cannot_ask_for_a_larger_model():
    page = training_page(layers=99, width=4096, steps=10**9)
    assert [page.slider(name).value for name in ("Layers", "Width", "Steps")] == [4, 32, 3000]


def test_a_read_only_server_offers_no_training(monkeypatch):
    monkeypatch.setattr(OPTIONS, "read_only", True)
    page = training_page()
    assert "turned off" in page.text
    assert not page.app.button


def test_bursts_give_the_weights_of_an_unbroken_run_and_leave_earlier_ones_alone():
    unbroken, prompt = Trainer(TINY), sl.sample(n=8)
    run = early = burst(Run(TINY), "mine", 0.0)
    fit, weights = sl.predict(early.model, prompt.x, prompt.y), fingerprint(early.state)
    while run.step < TINY.steps:
        run = burst(run, "mine", 0.0)
    while not unbroken.finished:
        unbroken.advance()
    torch.testing.assert_close(run.model.network.state_dict(), unbroken.network.state_dict())
    np.testing.assert_array_equal(sl.predict(early.model, prompt.x, prompt.y), fit)
    assert len(sl.training_log(early.model).losses) == 1 and fingerprint(early.state) == weights
