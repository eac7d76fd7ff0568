"""What every system is given: passages, who may read them, and queries."""

import gzip
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import log2
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bench.debian import QUERY, write

Vectors: TypeAlias = "np.typing.NDArray[np.float32]"

CORES = len(os.sched_getaffinity(0))
DIMENSIONS = 384
K = 10  # passages in an answer
SHARES = 100, 30, 1  # a reader with share s may read passage i if i % 100 < s

# The corpus's 3,000 queries are dealt out so that no process is timed on one twice.
TUNING, RECALL, WARM = range(0, 40), range(40, 140), range(140, 300)
TIMED = {share: range(300 + 900 * i, 1200 + 900 * i) for i, share in enumerate(SHARES)}


class Passage(NamedTuple):
    id: str
    title: str
    text: str
    band: int  # the smallest share that includes it

    @property
    def content(self) -> str:
        """Return what is embedded and indexed."""
        return f"{self.title}\n{self.text}".strip()


def records(folder: Path, name: str) -> Iterator[dict[str, Any]]:
    """Yield the records of the JSON Lines files, gzipped or not, whose names begin with name."""
    paths = sorted(folder.glob(f"{name}*.jsonl*"))
    if not paths:
        raise FileNotFoundError(f"{folder} has no {name}.jsonl")
    for path in paths:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
            yield from map(json.loads, lines)


def read_vectors(path: Path) -> Vectors:
    return np.fromfile(path, "<f4").reshape(-1, DIMENSIONS)


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@dataclass
class Corpus:
    """A folder in BEIR's layout, with vectors in corpus.f32 and queries.f32 if it is for timing."""

    folder: Path

    @cached_property
    def passages(self) -> list[Passage]:
        found = (r for r in records(self.folder, "corpus") if (r.get("title", "") + r["text"]).strip())
        return [
            Passage(r["_id"], r.get("title", ""), r["text"], min(s for s in SHARES if i % 100 < s))
            for i, r in enumerate(found)
        ]

    @cached_property
    def vectors(self) -> Vectors:
        return read_vectors(self.folder / "corpus.f32")

    @cached_property
    def queries(self) -> list[str]:
        return [record["text"] for record in records(self.folder, "queries")]

    @cached_property
    def query_vectors(self) -> Vectors:
        return read_vectors(self.folder / "queries.f32")

    @cached_property
    def spare_queries(self) -> list[str]:
        """Return the short sentences that are not queries yet, for loads that need thousands."""
        sentences = (s for passage in self.passages for s in re.split(r"(?<=[.?]) ", passage.text)[1:-1])
        taken = set(self.queries)
        return [s for s in dict.fromkeys(filter(QUERY.fullmatch, sentences)) if s not in taken]

    def exact(self, share: int, queries: range) -> list[set[str]]:
        """Return the K nearest readable passages of each query."""
        cosines = self.query_vectors[queries] @ self.vectors.T
        cosines[:, np.arange(len(self.vectors)) % 100 >= share] = -np.inf
        return [{self.passages[i].id for i in np.argpartition(-row, K)[:K]} for row in cosines]

    def resized(self, size: int, folder: Path) -> "Corpus":
        """Return a corpus of size passages in folder: the first of these, and then blends of two."""
        if not (folder / "corpus.f32").exists():
            folder.mkdir(parents=True, exist_ok=True)
            for name in "queries.jsonl", "queries.f32":
                (folder / name).write_bytes((self.folder / name).read_bytes())
            real = len(self.passages)
            rows = np.arange(real, size)
            first, second = rows % real, (rows + rows // real) % real
            pairs = zip(first, second, strict=True)
            blends = [blend(self.passages[a], self.passages[b]) for a, b in pairs]
            passages = islice([*self.passages, *blends], size)
            write(folder / "corpus.jsonl", ({"_id": p.id, "title": p.title, "text": p.text} for p in passages))
            vectors = np.concatenate([self.vectors[:size], unit(3 * self.vectors[first] + self.vectors[second])])
            vectors.tofile(folder / "corpus.part")
            (folder / "corpus.part").rename(folder / "corpus.f32")
        return Corpus(folder)

    @cached_property
    def judged(self) -> list[tuple[str, dict[str, int]]]:
        """Return each query that has relevant documents, with their gains."""
        gains: dict[str, dict[str, int]] = defaultdict(dict)
        for line in (self.folder / "qrels/test.tsv").read_text().splitlines():
            fields = line.split("\t")
            if fields[-1].isdigit() and int(fields[-1]) > 0:
                gains[fields[0]][fields[1]] = int(fields[2])
        return [(q["text"], gains[q["_id"]]) for q in records(self.folder, "queries") if q["_id"] in gains]


def blend(a: Passage, b: Passage) -> Passage:
    """Return a passage that is three quarters a and one quarter b, as its vector will be."""
    head, tail = a.text.split(), b.text.split()
    return a._replace(id=f"{a.id}+{b.id}", text=" ".join(head[: len(head) * 3 // 4] + tail[len(tail) * 3 // 4 :]))


def recall(found: Iterable[Sequence[str]], exact: Iterable[set[str]]) -> float:
    return mean(len(want.intersection(got[:K])) / K for got, want in zip(found, exact, strict=True))


def ndcg(ranked: Sequence[str], gains: dict[str, int]) -> float:
    """Return nDCG@K with linear gains, as BEIR has it. A document counts once."""

    def dcg(values: Iterable[int]) -> float:
        return sum(gain / log2(rank + 2) for rank, gain in enumerate(islice(values, K)))

    return dcg(gains.get(document, 0) for document in dict.fromkeys(ranked)) / dcg(sorted(gains.values(), reverse=True))
