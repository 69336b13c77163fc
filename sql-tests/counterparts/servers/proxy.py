"""Stands between a client and our REST server, to record their messages or to change them.

If `REST_TRAFFIC` names a file, each exchange that was not changed is added to it as a line of JSON.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from servers import rest
from servers.process import HOST

Answer = tuple[int, Any]


@dataclass
class Call:
    upstream: str
    method: str
    target: str
    headers: dict[str, str]
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    def forward(self) -> Answer:
        status, answer = rest.request(self.upstream, self.method, self.target, self.body or None)
        if traffic := os.environ.get("REST_TRAFFIC"):
            exchange = {
                "client": self.headers.get("user-agent", ""),
                "method": self.method,
                "target": self.target,
                "request": json.loads(self.body or "null"),
                "status": status,
                "response": answer,
            }
            with open(traffic, "a") as file:
                file.write(json.dumps(exchange) + "\n")
        return status, answer


@contextmanager
def start(upstream: str, handle: Callable[[Call], Answer | None] = Call.forward) -> Iterator[str]:
    """Gives the proxy's URL. If `handle` gives no answer, the connection is cut."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            if answer := handle(Call(upstream, self.command, self.path, headers, body)):
                content = json.dumps(answer[1]).encode()
                self.send_response(answer[0])
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *_: object, **__: object) -> None:
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
