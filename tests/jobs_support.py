"""Jobs for a worker process to run in the tests. They touch `started` to show that they run."""

import hashlib
import importlib
import os
import subprocess
import sys
import time

import numpy as np

from smootherlab.progress import track


def tracked_until(started, finish):
    started.touch()
    while not finish.exists():
        for _ in track(range(10)):
            time.sleep(0.001)
    return "finished"


def stuck_in_c(started):
    started.touch()
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**30)


def with_a_child(started):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    started.with_name("child").write_text(str(child.pid))
    stuck_in_c(started)


def importing(folder):
    """`slow_library` there touches `started`, and takes a while."""
    sys.path.append(str(folder))
    return importlib.import_module("slow_library").READY


def busy():
    while True:
        for _ in track(range(10)):
            sum(range(1000))


def greedy():
    held = np.ones(2**25)  # 256 MB
    while held.size:
        time.sleep(0.01)


def process_id(_=None):
    print("A job may print.")
    return os.getpid()
