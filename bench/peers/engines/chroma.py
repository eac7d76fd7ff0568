"""Chroma in process: HNSW at its defaults, and a metadata filter. It has no lexical leg."""

from pathlib import Path
from typing import Any

import chromadb

from ..workload import SHARES, K, Passage, Vectors
from . import Hit


def connect(folder: Path) -> Any:
    return chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))


class Engine:
    efforts = (100,)  # ef_search, which belongs to the collection
    scans = False

    def __init__(self, folder: Path) -> None:
        self.collection = connect(folder).get_collection("passages", embedding_function=None)

    @staticmethod
    def build(folder: Path, passages: list[Passage], vectors: Vectors) -> None:
        client = connect(folder)
        hnsw = {"space": "ip", "ef_search": Engine.efforts[0]}
        collection = client.create_collection("passages", configuration={"hnsw": hnsw}, embedding_function=None)
        size = client.get_max_batch_size()
        for start in range(0, len(passages), size):
            batch = passages[start : start + size]
            collection.add(
                ids=[p.id for p in batch],
                embeddings=vectors[start : start + size],
                documents=[p.content for p in batch],
                metadatas=[{f"share{s}": True for s in SHARES[1:] if p.band <= s} or None for p in batch],
            )

    def nearest(self, vector: Vectors, share: int, effort: float) -> list[str]:
        return [hit["document"] for hit in self.search("", vector, share, effort)]

    def search(self, text: str, vector: Vectors, share: int, effort: float) -> list[Hit]:
        where = {f"share{share}": True} if share < 100 else None
        found = self.collection.query(query_embeddings=[vector], n_results=K, where=where, include=["documents"])
        return [{"document": d, "text": t} for d, t in zip(found["ids"][0], found["documents"][0], strict=True)]
