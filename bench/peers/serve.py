"""One worker of a peer's HTTP server: bare ASGI on uvicorn, with uvloop, httptools and orjson."""

import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import orjson
import uvicorn

from .embedder import Embedder
from .engines import engine

Message = dict[str, Any]


def serve(name: str, folder: str, models: str, precision: str, threads: int, port: int) -> None:
    embedder, peer = Embedder(Path(models), precision, threads), engine(name)(Path(folder))

    async def app(
        _: Message, receive: Callable[[], Awaitable[Message]], send: Callable[[Message], Awaitable[None]]
    ) -> None:
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        request = orjson.loads(body)
        hits = peer.search(request["query"], embedder.one(request["query"]), request["share"], request["effort"])
        reply = orjson.dumps({"passages": hits})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": reply})

    uvicorn.run(
        app,
        host="127.0.0.1",
        port=port,
        loop="uvloop",
        http="httptools",
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=600,
    )


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
