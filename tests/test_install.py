"""The command, and the package as a wheel."""

import os
import shutil
import socket
import subprocess
import sys
import urllib.request
import zipfile

import pytest
from browser_support import serving

from smootherlab import catalog
from smootherlab.assets import ROOT
from smootherlab.cli import main


@pytest.mark.parametrize("word", ["--help", "list"])
def test_help_and_list_import_no_torch(word):
    words = [sys.executable, "-X", "importtime", "-m", "smootherlab", word]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "smootherlab.cli" in result.stderr
    assert "torch" not in result.stderr


def test_list_names_every_learner_and_measures_every_model(capsys):
    assert main(["list"]) == 0
    output = capsys.readouterr().out
    assert all(f"\n{name}" in output for name in catalog.names())
    assert "not measured" not in output


def test_output_redirected_under_a_windows_code_page_keeps_its_greek():
    words = [sys.executable, "-m", "smootherlab", "list"]
    output = subprocess.check_output(words, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "σ" in output.decode("utf-8")


def test_serve_refuses_a_busy_port_and_an_unknown_learner(capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["--port", str(busy.getsockname()[1])]) == 2
    assert "Choose another --port" in capsys.readouterr().err
    assert main(["depht-8", "--no-browser"]) == 2
    assert "Did you mean 'depth-8'" in capsys.readouterr().err


@pytest.mark.slow
def test_the_wheel_holds_everything_and_serves_from_any_folder(tmp_path, monkeypatch):
    source, site = tmp_path / "source", tmp_path / "site"
    litter = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", "build", "*.egg-info", "__pycache__"
    )
    shutil.copytree(ROOT, source, ignore=litter)
    build = f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    places = {
        "core": "",
        **{name: f"_app/{name}" for name in ("pages", "checkpoints", "samples", ".streamlit")},
    }
    for folder, place in places.items():
        for file in filter(os.path.isfile, (source / folder).rglob("*")):
            assert (site / "smootherlab" / place / file.relative_to(source / folder)).is_file()
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"smootherlab"}

    monkeypatch.setenv("PYTHONPATH", str(site))
    listing = subprocess.check_output(
        [sys.executable, "-m", "smootherlab", "list"], cwd=tmp_path, text=True
    )
    assert str(site / "smootherlab" / "_app" / "checkpoints") in listing
    with serving(cwd=tmp_path) as server:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"{server.address}/_stcore/health").read() == b"ok"
        assert server.address in server.output
