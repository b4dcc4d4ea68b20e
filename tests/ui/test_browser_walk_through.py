"""The manual's walk-through, from a user's module and prior to their file in a browser."""

import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
import torch
from browser_support import offline_images
from modules_support import by_hand, close

from smootherlab.assets import ROOT


def test_a_module_and_a_prior_reach_the_browser_as_one_file(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "your-model.md").read_text(encoding="utf-8")
    (code,), made = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    assert code.count("\n") < 40
    with offline_images(), ThreadPoolExecutor(1) as thread:  # Playwright holds this thread's loop
        torch.manual_seed(0)
        thread.submit(exec, code, made).result()
    close(made["J"], by_hand(made["net"], made["prompt"].x, made["prompt"].y)[1], 1e-4)
    assert made["df"][-1] == pytest.approx(made["J"].trace(), rel=1e-4) and made["df"][-1] > 2
    assert "spline" in "".join(ElementTree.parse("kernels.svg").getroot().itertext())

    tab.open("/your-checkpoint?learner=bayes")
    with tab.rerun():
        tab.page.locator("input[type=file]").set_input_files("model.onnx")
    tab.page.get_by_text("an ONNX graph").wait_for()
    tab.page.get_by_text("draws of the prior waves").wait_for()
    tab.page.get_by_text(re.compile(r"model, df \d")).wait_for()
