"""Gets a context for a question, with nothing but the standard library.

DOSSIER_KEY=$(cat data/admin.key) python3 examples/context.py "how long is parental leave?"
"""

import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any

URL = os.environ.get("DOSSIER_URL", "http://127.0.0.1:7700")


def get_context(query: str, budget: int) -> Any:
    request = urllib.request.Request(
        URL + "/context",
        json.dumps({"query": query, "budget": budget}).encode(),
        {"Authorization": "Bearer " + os.environ["DOSSIER_KEY"], "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        problem = json.load(refusal)
        sys.exit(f"{problem['code']}: {problem['detail']}")


reply = get_context(sys.argv[1], budget=500)
print(reply["context"] or "Nothing relevant.")  # goes in the prompt as it is
print(reply["tokens"], "tokens; manifest", reply["manifest"])  # goes in your log
