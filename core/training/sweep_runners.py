"""Run a sweep's jobs on local processes or on a Dask cluster, yielding each as it ends."""

import copy
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import joblib

from ..errors import InputError
from ..tasks import trusted_task
from .devices import usable_devices
from .sweep_job import Outcome, failure, run_job

Work = Mapping[Path, dict[str, Any]]  # a job's folder: its recipe's settings
CONNECT_SECONDS = 15


def devices_for(device: str, processes: int | None) -> list[str]:
    """A device for each process. By default there is a process for each core, or each GPU."""
    devices = usable_devices(device)
    count = processes or (joblib.cpu_count() if device == "cpu" else len(devices))
    return [devices[index % len(devices)] for index in range(count)]


def run_locally(work: Work, devices: Sequence[str]) -> Iterator[tuple[Path, Outcome]]:
    """One process for each item of `devices`.

    The standard pools lose every job when one process dies, say for memory; this loses one.
    """
    context = multiprocessing.get_context("spawn")
    waiting, started = list(work), []
    unused, device_of = list(devices), {}
    idle: list[Any] = []
    busy: dict[Any, Path] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < len(devices):
                if not idle:
                    ours, theirs = context.Pipe()
                    started.append(context.Process(target=_serve, args=(theirs,), daemon=True))
                    started[-1].start()
                    theirs.close()
                    idle.append(ours)
                    device_of[ours] = unused.pop(0)
                pipe, folder = idle.pop(), waiting.pop(0)
                busy[pipe] = folder
                with suppress(OSError):  # a dead process shows below
                    pipe.send((work[folder], folder, device_of[pipe]))
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                try:
                    outcome = pipe.recv()
                    idle.append(pipe)
                except (EOFError, OSError):
                    outcome = Outcome(error="Its process died, perhaps for lack of memory.")
                    unused.append(device_of[pipe])
                yield busy.pop(pipe), outcome
    finally:
        for process in started:
            process.terminate()
            process.join()


def _serve(pipe: Any) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(run_job(*pipe.recv()))


def run_on_cluster(
    work: Work, address: str, device: str, say: Callable[[str], None]
) -> Iterator[tuple[Path, Outcome]]:
    """Models come back over the connection. The scheduler reruns the job of a lost worker."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs what it raises
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker. Start one with: dask worker {address}")
        folders = {
            client.submit(_run_sent, _with_its_prior(work[folder]), device, pure=False): folder
            for folder in work
        }
        for future in as_completed(list(folders), loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = failure(error)
            future.release()  # or a lost worker's finished jobs would be run again
            yield folders.pop(future), outcome


def _with_its_prior(settings: dict[str, Any]) -> bytes:
    """A user's prior goes by value, with the modules beside it and the data that they loaded."""
    import cloudpickle  # comes with Dask

    sent, files = copy.deepcopy(settings), []
    for table in (sent, sent.get("score", {})):
        if "::" in (name := table.get("task", {}).get("name", "")):
            table["task"] = trusted_task(table["task"])
            files.append(Path(name.rpartition("::")[0]).resolve())
    own = {each for each in list(sys.modules.values()) for f in files if _lies_beside(each, f)}
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(sent))
    except Exception as error:
        raise InputError(
            f"The prior in {files[0].name} cannot be sent to the workers: {error}. Make what it "
            "uses inside the function, or run the sweep without --scheduler."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _lies_beside(module: Any, file: Path) -> bool:
    """Python, its libraries and this package may lie in that folder too. Workers have their own."""
    written = getattr(module, "__dict__", {}).get("__file__")
    if not isinstance(written, str) or sys.modules.get(module.__name__) is not module:
        return False
    path, installed = Path(written).resolve(), (sys.base_prefix, Path(__file__).parents[1])
    theirs = "site-packages" in path.parts or any(
        Path(p).resolve() in path.parents for p in installed
    )
    return path == file or (file.parent in path.parents and not theirs)


def _run_sent(settings: bytes, device: str) -> Outcome:
    return run_job(pickle.loads(settings), None, device)
