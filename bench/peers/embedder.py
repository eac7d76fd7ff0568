"""The embedder that the peers share: the tokenizers library and ONNX Runtime, as in fastembed."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from .workload import CORES, Vectors, unit


class Embedder:
    """Embeds with models/fp32.onnx, the usual export, or models/int8.onnx, the graph that dossier compiles."""

    def __init__(self, models: Path, precision: str, threads: int = 1) -> None:
        tokenizer = Tokenizer.from_file(str(models / "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=256)
        self.tokenizer = tokenizer.compile()
        self.compiled = precision == "int8"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False
        if self.compiled:  # as dossier runs it
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        graph = (models / f"{precision}.onnx").resolve()
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def one(self, text: str) -> Vectors:
        ids = np.array([self.tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "token_type_ids": np.zeros_like(ids)}
        if self.compiled:
            inputs["position_ids"] = np.arange(ids.size)[None]
            return unit(self.session.run(None, inputs)[0].ravel())
        inputs["attention_mask"] = np.ones_like(ids)
        return unit(self.session.run(None, inputs)[0][0].mean(axis=0))

    def many(self, texts: list[str]) -> Vectors:
        """Embed one text on each core at a time, which spends nothing on padding."""
        with ThreadPoolExecutor(CORES) as pool:
            return np.stack(list(pool.map(self.one, texts)))
