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
from packaging.requirements import Requirement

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


def test_a_name_that_is_not_utf8_still_gets_its_message(capfd):
    assert main(["inspect", "caf\udce9.pt"]) == 2
    assert "There is no file or folder caf" in capfd.readouterr().err


def test_serve_refuses_a_busy_port_and_an_unknown_learner(capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["--port", str(busy.getsockname()[1])]) == 2
    assert "Choose another --port" in capsys.readouterr().err
    assert main(["depht-8", "--no-browser"]) == 2
    assert "Did you mean 'depth-8'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("python", "platform", "newest"),  # with a wheel for that machine
    [
        ("3.11", "linux", {"torch": "2.13.0"}),
        ("3.14", "win32", {"torch": "2.13.0"}),
        ("3.13", "darwin", {"torch": "2.11.0"}),
        ("3.15", "linux", {"torch": "2.16.0", "numpy": "2.5.5", "scipy": "1.18.1"}),
    ],
)
def test_the_pins_admit_a_wheel_on_other_machines(python, platform, newest):
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    machine = {"python_version": python, "sys_platform": platform}
    for pin in (Requirement(line) for line in lines if line[0].isalpha()):
        if pin.name in newest and (pin.marker is None or pin.marker.evaluate(machine)):
            assert newest[pin.name] in pin.specifier


@pytest.mark.skipif(shutil.which("make") is None, reason="make is not on PATH")
def test_make_names_the_python_that_it_needs(tmp_path):
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    done = subprocess.run(["make", "run", "PYTHON=false"], cwd=tmp_path, capture_output=True)
    assert done.returncode != 0
    assert b"needs Python 3.11" in done.stdout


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
