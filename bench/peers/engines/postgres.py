"""Postgres: pgvector's HNSW over halfvec with iterative scans, GIN over a stored tsvector, and RRF in one statement."""

from pathlib import Path
from typing import Any

import psycopg
from pgvector import HalfVector
from pgvector.psycopg import register_vector
from psycopg.rows import dict_row

from ..workload import DIMENSIONS, K, Passage, Vectors
from . import DEPTH, EXACT, Hit

# Rows stay whole, so that no scan has to visit the TOAST table.
TABLE = f"""
CREATE TABLE passages (
    id integer, band integer, document text, text text, embedding halfvec({DIMENSIONS}),
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', text)) STORED
) WITH (toast_tuple_target = 8160)"""

INDEXES = (
    "CREATE INDEX ON passages USING hnsw (embedding halfvec_ip_ops)",
    "CREATE INDEX ON passages USING gin (words)",
    "CREATE INDEX ON passages (band)",
    "VACUUM ANALYZE passages",
)

# The share is written into the statement, so that each share has its own prepared plan.
# Adding 0 to the distance keeps the planner from the graph.
DENSE = f"""
SELECT id, document, text, (embedding <#> %(vector)b) {{exactly}} AS cost FROM passages WHERE {{readable}}
ORDER BY cost LIMIT {DEPTH}"""

LEXICAL = f"""
SELECT id, document, text, -ts_rank_cd(words, query) AS cost FROM passages, plainto_tsquery('english', %(text)s) query
WHERE words @@ query AND {{readable}} ORDER BY cost LIMIT {DEPTH}"""

HYBRID = f"""
WITH dense AS MATERIALIZED ({DENSE}), lexical AS MATERIALIZED ({LEXICAL}), ranks AS (
    SELECT *, rank() OVER (ORDER BY cost) FROM dense UNION ALL SELECT *, rank() OVER (ORDER BY cost) FROM lexical
)
SELECT min(document) AS document, min(text) AS text FROM ranks
GROUP BY id ORDER BY sum(1 / (60 + rank)::float) DESC LIMIT {K}"""


def connect(folder: Path) -> Any:
    return psycopg.connect(host=str(folder), user="bench", dbname="postgres", autocommit=True, prepare_threshold=0)


class Engine:
    efforts = 20, 40, 60, 100, 150, 200, 400, 800  # hnsw.ef_search
    scans = True

    def __init__(self, folder: Path) -> None:
        self.db = connect(folder)
        register_vector(self.db)
        self.db.execute("SET hnsw.iterative_scan = relaxed_order")
        self.cursor = self.db.cursor(row_factory=dict_row, binary=True)
        self.effort = 0.0

    @staticmethod
    def build(folder: Path, passages: list[Passage], vectors: Vectors) -> None:
        with connect(folder) as db:
            db.execute("CREATE EXTENSION vector")
            register_vector(db)
            db.execute(TABLE)
            with db.cursor().copy("COPY passages FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(["integer", "integer", "text", "text", "halfvec"])
                for i, p in enumerate(passages):
                    copy.write_row((i, p.band, p.id, p.content, HalfVector(vectors[i])))
            for statement in INDEXES:
                db.execute(statement)

    def run(self, statement: str, text: str, vector: Vectors, share: int, effort: float) -> list[Hit]:
        if effort not in (self.effort, EXACT):
            self.db.execute(f"SET hnsw.ef_search = {effort}")
            self.effort = effort
        readable = f"band <= {share}" if share < 100 else "true"
        statement = statement.format(readable=readable, exactly="+ 0" if effort == EXACT else "")
        hits: list[Hit] = self.cursor.execute(statement, {"text": text, "vector": HalfVector(vector)}).fetchall()
        return hits

    def nearest(self, vector: Vectors, share: int, effort: float) -> list[str]:
        hits = self.run(DENSE, "", vector, share, effort)
        return [hit["document"] for hit in sorted(hits, key=lambda hit: hit["cost"])[:K]]

    def search(self, text: str, vector: Vectors, share: int, effort: float) -> list[Hit]:
        return self.run(HYBRID, text, vector, share, effort)
