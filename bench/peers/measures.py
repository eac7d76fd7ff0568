"""The measurements that are the same for every system."""

import json
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from . import inprocess
from .processes import apart, call, cpu, disk, drive, resident
from .results import Figure, latency
from .systems import Server, System
from .workload import CORES, SHARES, TIMED, Corpus

FEWEST = 30  # requests in an open loop, however slow the system


def build(system: System) -> list[Figure]:
    system.clear()
    figures = [Figure("build", system.build()), Figure("disk", disk(system.data))]
    system.notes.write_text(json.dumps(system.prepare()))
    os.sync()  # or the next measurement shares the disk with this one's writes
    return figures


def embed(models: Path, precision: str, corpus: Corpus, sample: int) -> list[Figure]:
    """Time the peers' embedder on a sample of the corpus, and scale that to all of it."""
    texts = [passage.content for passage in corpus.passages[:sample]]
    _, seconds = apart(inprocess.embed, models, precision, texts)
    return [Figure("embed", seconds * len(corpus.passages) / len(texts), None, precision, len(texts))]


def request(
    system: System, precision: str, workers: int, spare: list[str], rate: float, seconds: float
) -> list[Figure]:
    """Start the system's server, and load it as a reader of each share."""
    with system.serve(precision, workers) as server:
        figures = [Figure("ready", server.ready, None, precision)]
        for n, share in enumerate(SHARES):
            figures += [
                figure._replace(precision=precision)
                for figure in as_reader(system, server, share, iter(spare[n :: len(SHARES)]), rate, seconds)
            ]
        memory = sum(map(resident, [server.workers[0], *server.database]))  # further workers are not held against it
        return [*figures, Figure("memory", memory, None, precision)]


def as_reader(
    system: System, server: Server, share: int, spare: Iterator[str], rate: float, seconds: float
) -> list[Figure]:
    def load(queries: list[str], connections: int, **pace: float) -> Any:
        key, bodies = system.requests(share, queries)
        job = {"addresses": [f"127.0.0.1:{port}" for port in server.ports], "connections": connections, "key": key}
        return drive(system.work, "load", bodies=[json.dumps(body) for body in bodies], **job, **pace)

    key, bodies = system.requests(share, list(islice(spare, 5)))
    shown = [p["document"] for body in bodies for p in call(server.ports[0], "POST /context", body, key)["passages"]]
    if not shown or not set(shown) <= {p.id for p in system.corpus.passages if p.band <= share}:
        raise RuntimeError(f"a reader of {share}% was given {shown}")

    load(list(islice(spare, 200)), len(server.ports), seconds=seconds / 8)  # to warm up
    before = cpu(server.workers + server.database)
    full = load(list(spare), 4 * CORES, seconds=seconds / 2)
    spent = cpu(server.workers + server.database) - before
    capacity = len(full["latencies"]) / full["seconds"]

    # A system that could not keep up would show the length of the run, not its latency.
    rate = min(rate, capacity / 2)
    queries = [system.corpus.queries[i] for i in TIMED[share][: max(FEWEST, int(rate * seconds))]]
    return [
        Figure("throughput", capacity, share, samples=len(full["latencies"])),
        Figure("cpu", spent / len(full["latencies"]), share),
        Figure("offered", rate, share),
        Figure("passages", len(shown) / len(bodies), share),
        *latency("request", load(queries, 8 * CORES, rate=rate)["latencies"], share),
    ]
