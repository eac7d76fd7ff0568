"""The peers. Each module has an Engine, and is imported only by the processes that run it."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Protocol

from ..workload import Passage, Vectors

Hit = dict[str, str]  # with at least the document and the text

DEPTH = 20  # candidates from each leg, as in Qdrant's and pgvector's examples
EXACT = 0  # the effort of scanning the readable vectors, without the index


class Engine(Protocol):
    """A peer, open on a folder. A share of 100 is searched with no filter at all."""

    efforts: ClassVar[Sequence[float]]  # settings of its vector search, cheapest first
    scans: ClassVar[bool]  # whether it takes EXACT too

    def __init__(self, folder: Path) -> None: ...

    @staticmethod
    def build(folder: Path, passages: list[Passage], vectors: Vectors) -> None:
        """Store and index the passages, durably."""

    def nearest(self, vector: Vectors, share: int, effort: float) -> list[str]:
        """Return the best K documents of the vector leg."""

    def search(self, text: str, vector: Vectors, share: int, effort: float) -> list[Hit]:
        """Return the best K passages."""


def engine(name: str) -> type[Engine]:
    found: type[Engine] = import_module(f"{__name__}.{name}").Engine
    return found
