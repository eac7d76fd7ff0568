"""Qdrant's engine in process: filterable HNSW over int8 vectors with rescoring, its own BM25, and RRF."""

from pathlib import Path
from statistics import mean
from typing import Any

import qdrant_edge as q

from ..workload import DIMENSIONS, SHARES, K, Passage, Vectors
from . import DEPTH, Hit

BATCH = 2000


class Engine:
    efforts = 20, 32, 48, 64, 96, 128, 192, 256, 512  # hnsw_ef
    scans = False  # it decides that for itself

    def __init__(self, folder: Path) -> None:
        self.shard = q.EdgeShard.load(str(folder))
        self.bm25 = q.Bm25()
        self.filters = {s: q.Filter(must=[q.FieldCondition("readers", q.MatchValue(str(s)))]) for s in SHARES[1:]}

    @staticmethod
    def build(folder: Path, passages: list[Passage], vectors: Vectors) -> None:
        config = q.EdgeConfig(
            vectors={"dense": q.EdgeVectorParams(DIMENSIONS, q.Distance.Dot)},
            sparse_vectors={"bm25": q.EdgeSparseVectorParams(modifier=q.Modifier.Idf)},
            quantization_config=q.ScalarQuantizationConfig(q.ScalarType.Int8, quantile=0.99, memory=q.Memory.Pinned),
            optimizers=q.EdgeOptimizersConfig(default_segment_number=1),
            payload_memory=q.Memory.Cached,
            wal_enabled=False,  # the flush makes it durable
        )
        shard = q.EdgeShard.create(str(folder), config)
        shard.update(q.UpdateOperation.create_field_index("readers", q.PayloadSchemaType.Keyword))
        length = mean(sum(len(word) > 3 for word in p.content.split()) for p in passages[:BATCH])  # without stop words
        bm25 = q.Bm25(q.Bm25Config(avg_len=length))
        for start in range(0, len(passages), BATCH):
            points = [
                q.Point(
                    i,
                    {"dense": vectors[i].tolist(), "bm25": bm25.embed_document(p.content)},
                    {"document": p.id, "text": p.content, "readers": [str(s) for s in SHARES[1:] if p.band <= s]},
                )
                for i, p in enumerate(passages[start : start + BATCH], start)
            ]
            shard.update(q.UpdateOperation.upsert_points(points))
        shard.optimize()
        shard.flush()
        shard.close()

    def dense(self, vector: Vectors, share: int, effort: float) -> dict[str, Any]:
        return {
            "limit": DEPTH,
            "query": q.Query.Nearest(vector.tolist(), using="dense"),
            "filter": self.filters.get(share),
            "params": q.SearchParams(hnsw_ef=effort, quantization=q.QuantizationSearchParams(rescore=True)),
        }

    def nearest(self, vector: Vectors, share: int, effort: float) -> list[str]:
        request = q.QueryRequest(**self.dense(vector, share, effort), with_payload=True)
        return [point.payload["document"] for point in self.shard.query(request)[:K]]

    def search(self, text: str, vector: Vectors, share: int, effort: float) -> list[Hit]:
        words = q.Query.Nearest(self.bm25.embed_query(text), using="bm25")
        legs = [
            q.Prefetch(**self.dense(vector, share, effort)),
            q.Prefetch(DEPTH, words, filter=self.filters.get(share)),
        ]
        request = q.QueryRequest(K, query=q.Fusion.Rrf(k=2), prefetches=legs, with_payload=True)
        return [point.payload for point in self.shard.query(request)]
