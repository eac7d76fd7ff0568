"""LanceDB: IVF_RQ, which its guide advises for filtered search, full text, and a bitmap to prefilter on."""

from pathlib import Path
from typing import Any

import lancedb
import pyarrow as pa
from lancedb.index import FTS, Bitmap, IvfRq
from lancedb.rerankers import RRFReranker

from ..workload import DIMENSIONS, K, Passage, Vectors
from . import EXACT, Hit


class Engine:
    efforts = 0.25, 0.5, 0.75, 0.9, 1.0  # search_effort; the last two also refine
    scans = True

    def __init__(self, folder: Path) -> None:
        self.table = lancedb.connect(folder).open_table("passages")
        self.fusion = RRFReranker()

    @staticmethod
    def build(folder: Path, passages: list[Passage], vectors: Vectors) -> None:
        data = pa.table(
            {
                "document": [p.id for p in passages],
                "text": [p.content for p in passages],
                "band": [p.band for p in passages],
                "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSIONS),
            }
        )
        table = lancedb.connect(folder).create_table("passages", schema=data.schema)
        table.add(data)
        table.create_index("vector", config=IvfRq(distance_type="cosine"))
        table.create_index("text", config=FTS())
        table.create_index("band", config=Bitmap())

    def nearest(self, vector: Vectors, share: int, effort: float) -> list[str]:
        return [hit["document"] for hit in run(self.table.search(vector), share, effort)]

    def search(self, text: str, vector: Vectors, share: int, effort: float) -> list[Hit]:
        query = self.table.search(query_type="hybrid", vector_column_name="vector", fts_columns="text")
        return run(query.vector(vector).text(text).rerank(self.fusion), share, effort)


def run(query: Any, share: int, effort: float) -> list[Hit]:
    if share < 100:
        query = query.where(f"band <= {share}", prefilter=True)
    query = query.bypass_vector_index() if effort == EXACT else query.search_effort(effort)
    if effort >= 0.9:
        query = query.refine_factor(2)
    hits: list[Hit] = query.select(["document", "text"]).limit(K).to_list()
    return hits
