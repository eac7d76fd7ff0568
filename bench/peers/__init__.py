"""dossier and its peers, side by side. README.md has the method."""

import os

# Every process of the comparison imports this first, or inherits it.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    ANONYMIZED_TELEMETRY="False",
    DO_NOT_TRACK="1",
    TOKENIZERS_PARALLELISM="false",
    OPENBLAS_NUM_THREADS="1",  # or NumPy's idle threads spin on the cores being measured
    LANCEDB_LOG="error",
    LANCE_LOG="error",
)
