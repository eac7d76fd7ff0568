"""Starting, calling and weighing the processes of a comparison."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import psutil

P = ParamSpec("P")
T = TypeVar("T")


def apart(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call function in a new process, so that no peer's threads or caches outlive its turn."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def drive(work: Path, name: str, **job: Any) -> Any:
    """Run one of the jobs that are written in Go."""
    return json.loads(subprocess.check_output([work / "bin/drive", name], input=json.dumps(job, default=str).encode()))


@contextmanager
def running(*command: str | Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait(process: subprocess.Popen[bytes], attempt: Callable[[], object]) -> None:
    """Repeat attempt until the process stops turning it away."""
    while process.poll() is None:
        try:
            attempt()
            return
        except ConnectionError:
            time.sleep(0.01)
    raise ChildProcessError(f"{process.args!r} ended with status {process.returncode}")


def call(port: int, route: str, body: object = None, key: str = "") -> Any:
    """Call a route, such as "POST /context", on loopback."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        method, path = route.split()
        connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        response = connection.getresponse()
        reply = response.read()
    if response.status >= 300:
        kind = ConnectionRefusedError if response.status == 503 else RuntimeError
        raise kind(f"{route}: {response.status} {reply.decode()}")
    return json.loads(reply)


def resident(pid: int) -> float:
    """Return the megabytes that a process and its children have in memory, counting shared pages once."""
    process = psutil.Process(pid)
    if children := process.children():
        return float(sum(p.memory_full_info().pss for p in [process, *children]) / 1e6)
    return float(process.memory_info().rss / 1e6)


def cpu(pids: list[int]) -> float:
    """Return the milliseconds of CPU that processes and their living children have used."""
    family = [p for process in map(psutil.Process, pids) for p in (process, *process.children())]
    return float(1000 * sum(sum(p.cpu_times()[:2]) for p in family))


def disk(folder: Path) -> float:
    """Return the megabytes that folder takes, without Postgres's log, which it recycles."""
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*") if "pg_wal" not in path.parts) / 1e6
