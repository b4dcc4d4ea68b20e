"""Every example in the manual runs, and every link in it leads somewhere."""

import math
import re
import shlex
import shutil
import sys
import tomllib
import types

import pytest
from browser_support import Tab, serving

from smootherlab import cli
from smootherlab.assets import ROOT
from smootherlab.training.recipe import read_recipe
from smootherlab.training.sweep_file import read_sweep

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# ui/test_browser_walk_through.py runs that one.
WITH_PLAIN_EXAMPLES = [page for page in PAGES if page.name != "your-model.md"]


def commands(block):
    """The arguments of each smootherlab command in a block of shell."""
    lines = (shlex.split(part, comments=True) for part in re.split(r"\n|&&", block))
    return [words[1:] for words in lines if words[:1] == ["smootherlab"]]


def check_recipe(file):
    """Each value that a recipe or a grid gives reaches the runs that it describes."""
    written = tomllib.loads(file.read_text(encoding="utf-8"))
    grid = written.pop("grid", {})
    recipes = [job.recipe for job in read_sweep(file)] if grid else [read_recipe(file)]
    assert len(recipes) == math.prod(map(len, grid.values()))
    written.pop("base", None)
    written.pop("score", None)
    task, model = written.pop("task", {}), written.pop("model", {})
    for key, values in ({k: [v] for k, v in (written | task | model).items()} | grid).items():
        holders = [next(p for p in (r, r.model, r.task) if hasattr(p, key)) for r in recipes]
        assert {getattr(p, key) for p in holders} == {None if v == "none" else v for v in values}


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_PLAIN_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, few_bayes_prompts):
    for folder in ("samples", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)  # dataclasses look their module up
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE):
        if block.startswith("# pages/"):
            continue  # the next test opens it
        if language == "python":
            exec(block, vars(module))
        elif language == "sh":
            assert [cli.main(words) for words in commands(block)] == [0] * block.count("\n")
        elif language == "console":
            for words in commands(block):
                assert cli.parse(words).run
        elif language == "toml":
            file = tmp_path / block.split()[1]  # its first line names it
            file.write_text(block, encoding="utf-8")
            check_recipe(file)
        else:
            assert language == "text"


@pytest.mark.slow
def test_a_new_diagnostic_takes_two_files_and_one_line(browser, tmp_path):
    for part in ("pages", "checkpoints", "samples", ".streamlit"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copytree(ROOT / "core", tmp_path / "smootherlab")
    shutil.copy(ROOT / "app.py", tmp_path)
    guide = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    files = re.findall(r"```python\n# (\S+\.py)\n(.*?)```", guide, re.DOTALL)
    for name, source in files:
        (tmp_path / name.replace("core/", "smootherlab/")).write_text(source, encoding="utf-8")
    line, main = re.search(r"The line is `(.*?)`", guide)[1], tmp_path / "pages" / "_main.py"
    menu = main.read_text(encoding="utf-8").replace('"Diagnose": [', f'"Diagnose": [{line},')
    main.write_text(menu, encoding="utf-8")
    with serving(cwd=tmp_path) as server:
        tab = Tab(browser, server).open("/negative?learner=knn:k=3&n=8")
        assert len(files) == 2 and tab.charts.count() == 1 and tab.faults == []
        assert re.search(
            r"On average, under 0.1% of", tab.page.get_by_test_id("stMain").inner_text()
        )
        tab.page.close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(
        r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
