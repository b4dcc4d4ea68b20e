"""Can two visitors stall a class, or fill its memory?

`python benchmarks/fairness.py [costly] [upload] [views]`. Memory is the resident size of the server
plus that of each worker, so the libraries that they share count several times.
"""

import argparse
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from servers import Server, Visitor, cores_in_use, current, gigabytes, view
from timing import machine, print_table
from websockets.exceptions import WebSocketException

Start = Callable[..., AbstractContextManager[Server]]

PATIENCE, MOST_GB = 8, 3.0  # a server is given up on past either
COSTLY = {
    "100,000 steps": ["kernels?learner=constructed-logistic:steps=100000,heads=1024&n=256"],
    "2,000 steps": ["kernels?learner=constructed-logistic:steps=2000,heads=1024&n=256"],
    "The largest network": ["constructions?construction=network&steps=200&heads=64&d=24&n=128"],
    "df at n = 256": ["degrees-of-freedom?n=256&prompts=32"],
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
    header = ["Bystander (2 s)", "Memory (2 GB)", "Busy 2 s after they leave"]
    print_table(["Two visitors", *header], list(rows.values()))


def _after_upload(start: Start) -> list[str]:
    with start() as server:
        with Visitor(server) as visitor:
            visitor.open("your-checkpoint")
            before = gigabytes(server)
            assert visitor.upload(bytes(400 * 10**6)) < 300
            held = gigabytes(server)
        time.sleep(15)
        return [f"{1000 * (size - before):z.0f} MB" for size in (held, gigabytes(server))]


def upload() -> None:
    print_table(
        ["An upload of 400 MB", "Held", "15 s after its tab closed"],
        [["Now", *_after_upload(current)]],
    )


def views(count: int = 300) -> None:
    """Each by a new visitor: mostly kernels at any n to 64, with other pages and longer prompts."""
    rng, sizes, errors = random.Random(0), [], 0
    with current() as server:
        for seed in range(count):
            page, n = "kernels", rng.randint(1, 256 if seed % 50 == 0 else 64)
            if seed % 20 == 10:
                page = rng.choice(["linearity", "risk", "compare", "degrees-of-freedom"])
                n = rng.randint(4, 24)
            noise, depth = rng.randint(1, 100) / 100, rng.choice([1, 2, 4, 8])
            run = view(server, f"{page}?seed={seed}&n={n}&noise={noise}&depth={depth}")
            errors += len(run.errors)
            sizes.append(gigabytes(server))
    marks = [count // 4, count // 2, 3 * count // 4, count]
    print_table(
        [*(f"After {mark} views" for mark in marks), "Errors"],
        [[*(f"{sizes[mark - 1]:.2f} GB" for mark in marks), str(errors)]],
    )


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {"costly": costly, "upload": upload, "views": views}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    print(f"{machine()}. Targets are in brackets.\n")
    for part in parser.parse_args().parts:
        parts[part]()
