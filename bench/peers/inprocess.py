"""Measurements of a peer with nothing around it. Each function is run in a new process."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median

from .embedder import Embedder
from .engines import EXACT, Engine, engine
from .results import Figure, latency
from .workload import CORES, RECALL, SHARES, TIMED, TUNING, WARM, Corpus, Vectors, read_vectors, recall

TARGET = 0.95  # the recall that each peer is tuned to


def embed(models: Path, precision: str, texts: list[str]) -> tuple[Vectors, float]:
    """Return the texts' vectors, and the seconds that they took."""
    embedder = Embedder(models, precision)
    start = time.perf_counter()
    return embedder.many(texts), time.perf_counter() - start


def build(name: str, folder: Path, corpus: Path, vectors: Path) -> float:
    build, passages, stored = engine(name).build, Corpus(corpus).passages, read_vectors(vectors)
    start = time.perf_counter()
    build(folder, passages, stored)
    return time.perf_counter() - start


def tune(name: str, folder: Path, source: Path) -> dict[int, float]:
    """Return for each share the least effort that reaches TARGET, or an exact scan if that is faster."""
    peer, corpus = engine(name)(folder), Corpus(source)

    def cost(share: int, effort: float) -> float:
        def ask(i: int) -> None:
            peer.nearest(corpus.query_vectors[i], share, effort)

        ask(WARM[0])
        return median(timed(ask, TUNING, 0.2))

    def best(share: int) -> float:
        exact = corpus.exact(share, TUNING)
        cheaper = (e for e in peer.efforts[:-1] if recall(nearest(peer, corpus, TUNING, share, e), exact) >= TARGET)
        enough = next(cheaper, peer.efforts[-1])
        return min(enough, EXACT, key=partial(cost, share)) if peer.scans else enough

    return {share: best(share) for share in SHARES}


def nearest(peer: Engine, corpus: Corpus, queries: range, share: int, effort: float) -> list[list[str]]:
    return [peer.nearest(corpus.query_vectors[i], share, effort) for i in queries]


def judge(name: str, folder: Path, models: Path, precision: str, queries: list[str]) -> list[list[str]]:
    """Return the documents that the peer ranks for each query, at its greatest effort."""
    peer, embedder = engine(name)(folder), Embedder(models, precision)
    return [[hit["document"] for hit in peer.search(q, embedder.one(q), 100, peer.efforts[-1])] for q in queries]


def search(
    name: str, folder: Path, source: Path, models: Path, efforts: dict[int, float], seconds: float
) -> list[Figure]:
    """Measure recall, search alone, and whole requests with one embedding thread and with all."""
    peer, corpus = engine(name)(folder), Corpus(source)
    embedders = [(p, Embedder(models, p, threads)) for p in ("fp32", "int8") for threads in (1, CORES)]

    def ask(share: int, embedder: Embedder | None, i: int) -> None:
        text = corpus.queries[i]
        peer.search(text, embedder.one(text) if embedder else corpus.query_vectors[i], share, efforts[share])

    figures = []
    for share in SHARES:
        found = nearest(peer, corpus, RECALL, share, efforts[share])
        figures.append(Figure("recall", recall(found, corpus.exact(share, RECALL)), share))
        figures.append(Figure("effort", efforts[share], share))
        timed(partial(ask, share, None), WARM, seconds / 4)
        figures += latency("search", timed(partial(ask, share, None), TIMED[share][:300], seconds), share)
        for n, (precision, embedder) in enumerate(embedders):
            embedder.one("warm")
            took = timed(partial(ask, share, embedder), TIMED[share][300 + n :: len(embedders)], seconds / 3)
            figures += latency("whole", took, share, precision)
    return figures


def timed(ask: Callable[[int], None], queries: Iterable[int], seconds: float) -> list[float]:
    """Return the milliseconds that each query takes, until seconds have passed."""
    took, end = [], time.perf_counter() + seconds
    for i in queries:
        if (start := time.perf_counter()) > end:
            break
        ask(i)
        took.append(1000 * (time.perf_counter() - start))
    return took
