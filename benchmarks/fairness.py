"""Can two visitors stall a class, or fill its memory?

`python benchmarks/fairness.py [costly] [upload] [memory] [--moves N]`. Memory is the resident size
of the server and its workers.
"""

import argparse
import itertools
import random
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from servers import Server, Visitor, cores_in_use, current, gigabytes, view
from timing import machine, print_table
from websockets.exceptions import WebSocketException

PATIENCE, MOST_GB = 8, 3.0  # a server is given up on past either
STUDIES = ["linearity", "risk", "compare", "degrees-of-freedom"]
COSTLY = {
    "100,000 steps": ["kernels?learner=constructed-logistic:steps=100000,heads=1024&n=256"],
    "2,000 steps": ["kernels?learner=constructed-logistic:steps=2000,heads=1024&n=256"],
    "The largest network": ["constructions?construction=network&steps=200&heads=64&d=24&n=128"],
    "df at n = 256": ["degrees-of-freedom?n=256&prompts=32"],
    "The implied prior": ["prior?depth=8"],
    "d = 1000 to 1003": [
        f"kernels?learner=constructed-ridge:d={d},steps=1&n=2" for d in range(1000, 1004)
    ],
}


@contextmanager
def watching(server: Server) -> Iterator[list[float]]:
    """Sample its memory, and end it before it can exhaust this computer's."""
    sizes, done = [gigabytes(server)], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            sizes.append(gigabytes(server))
            if sizes[-1] > MOST_GB:
                server.process.kill()

    threading.Thread(target=watch).start()
    try:
        yield sizes
    finally:
        done.set()


def _beside(server: Server, addresses: list[str], seed: int) -> list[str]:
    """Two visitors open each address, on prompts of their own, and a bystander opens /kernels."""
    wait, busy = f"over {PATIENCE} s", "yes"
    with watching(server) as sizes, suppress(OSError, WebSocketException):
        with ExitStack() as visitors:
            for index, address in enumerate(2 * addresses):
                visitor = visitors.enter_context(Visitor(server))
                visitor.ask(f"{address}&seed={1000 * seed + 100 * index}")
            time.sleep(3)
            wait = f"{view(server, f'kernels?seed={seed}', PATIENCE).seconds:.2f} s"
        time.sleep(2)
        busy = "yes" if cores_in_use(server) > 0.2 else "no"
    if max(sizes) > MOST_GB:
        return ["", f"over {MOST_GB:g} GB", ""]
    return [wait, f"{max(sizes):.2f} GB", busy]


def costly() -> None:
    rows = {name: [name] for name in COSTLY}
    with current("--read-only") as server:
        view(server, "kernels")
        for seed, (name, addresses) in enumerate(COSTLY.items(), 1):
            rows[name] += _beside(server, addresses, seed)
    header = ["A bystander's `/kernels`", "Memory", "Busy 2 s after they leave"]
    print_table(["Two visitors", *header], list(rows.values()))


def upload() -> None:
    with current() as server:
        with Visitor(server) as visitor:
            visitor.open("your-checkpoint")
            before = gigabytes(server)
            assert visitor.upload(bytes(400 * 10**6)) < 300
            held = gigabytes(server)
        time.sleep(15)
        sizes = [f"{1000 * (size - before):z.0f} MB" for size in (held, gigabytes(server))]
    print_table(["An upload of 400 MB holds", "15 s after its tab closed"], [sizes])


def memory(moves: int) -> None:
    """A class asks for new views without a pause. Each student opens a new tab after ten."""
    sizes: list[float] = []
    times: list[float] = []

    def tab(seed: int) -> int:
        rng, errors = random.Random(seed), 0
        with Visitor(server) as visitor:
            for _ in range(10):
                page, n = "kernels", rng.randint(1, 256 if rng.random() < 0.02 else 64)
                if rng.random() < 0.03:
                    page, n = rng.choice(STUDIES), rng.randint(4, 24)
                noise, depth = rng.randint(1, 100) / 100, rng.choice([1, 2, 4, 8])
                address = f"{page}?seed={seed}&n={n}&noise={noise}&depth={depth}"
                errors += len(visitor.open(address, patience=900).errors)
                sizes.append(gigabytes(server))
                times.append(time.monotonic() / 60)
        return errors

    with current() as server, ThreadPoolExecutor(30) as students:
        errors = sum(students.map(tab, range(moves // 10)))
    marks = [len(sizes) * k // 6 for k in range(7)]
    medians = [statistics.median(sizes[start:end]) for start, end in itertools.pairwise(marks)]
    growth = statistics.linear_regression(times[marks[3] :], sizes[marks[3] :]).slope
    ends = [f"{1000 * growth:+z.0f} MB a minute", f"{times[-1] - times[0]:.0f}", str(errors)]
    print_table(
        [*(f"To view {mark}" for mark in marks[1:]), "Peak", "Second half", "Minutes", "Errors"],
        [[*(f"{size:.2f} GB" for size in (*medians, max(sizes))), *ends]],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["costly", "upload", "memory"], metavar="PART")
    parser.add_argument("--moves", type=int, default=3600, help="about 250 take a minute")
    arguments = parser.parse_args()
    print(f"{machine()}\n")
    for part in arguments.parts:
        {"costly": costly, "upload": upload, "memory": lambda: memory(arguments.moves)}[part]()
