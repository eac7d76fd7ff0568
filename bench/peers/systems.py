"""dossier and the peers behind one face: each builds a store, searches it in process, and serves it."""

import json
import os
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil

from . import inprocess
from .processes import apart, call, drive, free_port, running, wait
from .results import Figure, latency
from .workload import CORES, RECALL, SHARES, TIMED, WARM, Corpus, K, ndcg, recall

FIRST_QUERY = "Is the server ready?"


class Server(NamedTuple):
    ports: list[int]  # one for each worker
    workers: list[int]  # process ids
    database: list[int]
    ready: float  # seconds from its start to its first answer


@dataclass
class System(ABC):
    name: str
    work: Path
    folder: Path  # for everything that it stores
    corpus: Corpus

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def notes(self) -> Path:
        """Return the file that marks a finished build, and holds what a reader of each share asks with."""
        return self.folder / "shares.json"

    def shares(self) -> dict[int, Any]:
        return {int(share): value for share, value in json.loads(self.notes.read_text()).items()}

    def clear(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)
        self.data.mkdir(parents=True)

    @abstractmethod
    def build(self) -> float:
        """Index the corpus from its stored vectors, and return the seconds that took."""

    @abstractmethod
    def prepare(self) -> dict[int, Any]:
        """Return the notes for a store that has just been built."""

    @abstractmethod
    def search(self, seconds: float) -> list[Figure]:
        """Measure recall, and time in process."""

    @abstractmethod
    def serve(self, precision: str, workers: int) -> AbstractContextManager[Server]: ...

    @abstractmethod
    def requests(self, share: int, queries: list[str]) -> tuple[str, list[dict[str, Any]]]:
        """Return the key and the bodies with which a reader asks."""

    @abstractmethod
    def rank(self, precision: str) -> list[list[str]]:
        """Index a judged corpus from its text, and return the documents found for each query."""

    def quality(self, precision: str) -> list[Figure]:
        self.clear()
        scores = [
            ndcg(found, gains) for found, (_, gains) in zip(self.rank(precision), self.corpus.judged, strict=True)
        ]
        return [Figure("ndcg", sum(scores) / len(scores), None, precision, len(scores))]


def context(query: str) -> dict[str, Any]:
    """Return a request that neither the floor nor the budget lets dossier answer with less than a peer does."""
    return {"query": query, "budget": 8000, "max_passages": K, "min_relevance": 0}


class Dossier(System):
    def build(self) -> float:
        return float(drive(self.work, "build", corpus=self.corpus.folder, cache=self.work / "cache", data=self.data))

    def prepare(self) -> dict[int, Any]:
        keys = {}
        with self.serve() as server:
            for share in SHARES:
                user, groups = f"user:{share}", [f"group:{n}" for n in range(share)]
                self.admin(server.ports[0], f"PUT /principals/{user}", {"member_of": groups})
                keys[share] = self.admin(server.ports[0], "POST /keys", {"principal": user, "scopes": ["read"]})["key"]
        return keys

    def admin(self, port: int, route: str, body: object) -> Any:
        return call(port, route, body, (self.data / "admin.key").read_text().strip())

    def search(self, seconds: float) -> list[Figure]:
        def asking(queries: range) -> list[dict[str, Any]]:
            return [context(self.corpus.queries[i]) for i in queries]

        common = {"vectors": self.corpus.query_vectors[RECALL].tolist(), "warm": asking(WARM)}
        readers = [
            {"key": key, "search": asking(TIMED[share][:300]), "whole": asking(TIMED[share][300:600]), **common}
            for share, key in self.shares().items()
        ]
        results = drive(self.work, "search", cache=self.work / "cache", data=self.data, readers=readers)
        figures = []
        for share, result in zip(SHARES, results, strict=True):
            figures.append(Figure("recall", recall(result["nearest"], self.corpus.exact(share, RECALL)), share))
            figures += latency("search", result["search"], share) + latency("whole", result["whole"], share, "int8")
            figures += [Figure(f"stage {stage}", median(took), share) for stage, took in result["stages"].items()]
        return figures

    @contextmanager
    def serve(self, precision: str = "int8", workers: int = 1) -> Iterator[Server]:
        port, start = free_port(), time.perf_counter()
        flags = f"--data={self.data}", f"--cache={self.work / 'cache'}", f"--listen=127.0.0.1:{port}"
        defaults = {name: value for name, value in os.environ.items() if not name.startswith("DOSSIER_")}
        with (
            (self.folder / "log").open("w") as log,
            running(self.work / "bin/dossier", "serve", *flags, env=defaults, stderr=log) as process,
        ):
            wait(process, partial(call, port, "GET /readyz"))
            self.admin(port, "POST /context", context(FIRST_QUERY))
            yield Server([port], [process.pid], [], time.perf_counter() - start)

    def requests(self, share: int, queries: list[str]) -> tuple[str, list[dict[str, Any]]]:
        return self.shares()[share], list(map(context, queries))

    def write(self, port: int) -> float:
        """Post the corpus as text, and return the seconds until a query had seen it all."""
        documents = [{"id": p.id, "title": p.title, "text": p.text, "format": "text"} for p in self.corpus.passages]
        start = time.perf_counter()
        for i in range(0, len(documents), 2000):
            self.admin(port, "POST /documents", {"documents": documents[i : i + 2000]})
        self.admin(port, "POST /context", context(FIRST_QUERY))
        return time.perf_counter() - start

    def ingest(self) -> list[Figure]:
        self.clear()
        with self.serve() as server:
            return [Figure("ingest", self.write(server.ports[0]), precision="int8")]

    def rank(self, precision: str) -> list[list[str]]:
        with self.serve() as server:
            self.write(server.ports[0])
            replies = [self.admin(server.ports[0], "POST /context", context(query)) for query, _ in self.corpus.judged]
        return [[passage["document"] for passage in reply["passages"]] for reply in replies]


class Peer(System):
    """A library, which the measurements call in process and serve.py puts behind HTTP."""

    @contextmanager
    def database(self) -> Iterator[list[int]]:
        """Run whatever the library is a client of, and yield its processes."""
        yield []

    def replica(self, worker: int) -> Path:
        """Return the folder that a worker opens. Qdrant's and Chroma's are for one process at a time."""
        if worker == 0 or self.name not in ("qdrant", "chroma"):
            return self.data
        if not (copy := self.folder / f"replica-{worker}").exists():
            subprocess.run(["cp", "-a", self.data, copy], check=True)
            os.sync()
        return copy

    def build(self, vectors: Path | None = None) -> float:
        source = self.corpus.folder
        with self.database():
            return apart(inprocess.build, self.name, self.data, source, vectors or source / "corpus.f32")

    def prepare(self) -> dict[int, Any]:
        with self.database():
            return apart(inprocess.tune, self.name, self.data, self.corpus.folder)

    def search(self, seconds: float) -> list[Figure]:
        source, models = self.corpus.folder, self.work / "models"
        with self.database():
            return apart(inprocess.search, self.name, self.data, source, models, self.shares(), seconds)

    @contextmanager
    def serve(self, precision: str, workers: int) -> Iterator[Server]:
        folders = {free_port(): self.replica(worker) for worker in range(workers)}
        common = {"name": self.name, "models": self.work / "models", "precision": precision}
        _, (first,) = self.requests(100, [FIRST_QUERY])
        start = time.perf_counter()
        with self.database() as pids, ExitStack() as stack:
            processes, ready = {}, []
            for port, folder in folders.items():
                job = json.dumps({**common, "folder": folder, "port": port, "threads": CORES // workers}, default=str)
                processes[port] = stack.enter_context(running(sys.executable, "-m", f"{__package__}.serve", job))
            for port, process in processes.items():
                wait(process, partial(call, port, "POST /context", first))
                ready.append(time.perf_counter() - start)
            yield Server(list(processes), [process.pid for process in processes.values()], pids, ready[0])

    def requests(self, share: int, queries: list[str]) -> tuple[str, list[dict[str, Any]]]:
        effort = self.shares()[share]
        return "", [{"query": query, "share": share, "effort": effort} for query in queries]

    def rank(self, precision: str) -> list[list[str]]:
        models, vectors = self.work / "models", self.folder.parent / f"{precision}.f32"
        if not vectors.exists():
            apart(inprocess.embed, models, precision, [p.content for p in self.corpus.passages])[0].tofile(vectors)
        self.build(vectors)
        with self.database():
            return apart(inprocess.judge, self.name, self.data, models, precision, [q for q, _ in self.corpus.judged])


class Postgres(Peer):
    """A peer with a cluster of its own, which listens only on a socket in its folder."""

    @contextmanager
    def database(self) -> Iterator[list[int]]:
        programs = self.work / "pg/bin"
        owner: dict[str, Any] = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}  # it refuses to be root
        if not (self.data / "PG_VERSION").exists():
            if owner:
                shutil.chown(self.data, "nobody")
            initdb = "--username=bench", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"
            subprocess.run([programs / "initdb", self.data, *initdb], check=True, stdout=subprocess.DEVNULL, **owner)
        memory = f"{min(psutil.virtual_memory().total // 4 >> 20, 256 + len(self.corpus.passages) // 200)}MB"
        settings = {
            "listen_addresses": "",
            "unix_socket_directories": self.data,
            "shared_buffers": memory,  # the table and its indexes fit, if a quarter of the memory allows
            "maintenance_work_mem": memory,  # and so does the graph as it is built
            "dynamic_shared_memory_type": "sysv",  # a container's /dev/shm may be too small for it
            "work_mem": "64MB",
            "max_wal_size": "8GB",
            "max_parallel_maintenance_workers": CORES - 1,  # and the leader
            "random_page_cost": 1.1,
            "jit": "off",
        }
        options = " ".join(f"--{name}={value}" for name, value in settings.items())
        control = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, **owner)
        control([programs / "pg_ctl", "start", "-D", self.data, "-l", self.data / "log", "-o", options])
        try:
            yield [int((self.data / "postmaster.pid").read_text().split()[0])]
        finally:
            control([programs / "pg_ctl", "stop", "-D", self.data, "-t", "600"])


SYSTEMS: dict[str, type[Dossier | Peer]] = {
    "dossier": Dossier,
    "qdrant": Peer,
    "lancedb": Peer,
    "postgres": Postgres,
    "chroma": Peer,
}
