"""A strict receiver of the agent's three protocols on loopback, which can be made to misbehave."""

import gzip
import ssl
import sys
import threading
import time
import traceback
import urllib.parse
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable

from . import wire

# By path: the sink, its content type and its reader.
PROTOCOLS = {
    "/push.v1.PusherService/Push": ("pyroscope", "application/proto", wire.read_pyroscope),
    "/api/profiles/writeraw": ("parca", "application/json", wire.read_parca),
    "/v1development/profiles": ("otlp", "application/x-protobuf", wire.read_otlp),
}
SINKS = [sink for sink, _, _ in PROTOCOLS.values()]


@dataclass
class Request:
    sink: str
    target: str
    headers: Message
    size: int
    upload: wire.Upload
    arrived: float = field(default_factory=time.monotonic)


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


HANG = Reply(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "Receiver"

    def read_request(self, body: bytes) -> Request:
        path = urllib.parse.urlsplit(self.path).path
        [(sink, content_type, read)] = [how for end, how in PROTOCOLS.items() if path.endswith(end)]
        assert self.headers["Content-Type"] == content_type
        gzipped = self.headers["Content-Encoding"] == "gzip"
        upload = read(gzip.decompress(body) if gzipped else body)
        return Request(sink, self.path, self.headers, len(body), upload)

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return
        try:
            request = self.read_request(body)
        except Exception:
            self.server.violations.append(traceback.format_exc())
            return self.answer(Reply(400))
        reply = self.server.misbehave(request)
        (self.server.turned_away if reply else self.server.accepted).append(request)
        self.answer(reply or Reply(200))

    def do_CONNECT(self) -> None:
        """A proxy that agrees to a tunnel, and then hangs up."""
        self.server.tunnels += 1
        self.answer(Reply(200))
        self.close_connection = True

    def answer(self, reply: Reply) -> None:
        if reply is HANG:
            self.rfile.read()
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Receiver(ThreadingHTTPServer):
    """Has its port at once, but refuses connections until start(). Also acts as its own proxy."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        # A request is stored only if this gives None.
        self.misbehave: Callable[[Request], Reply | None] = lambda request: None
        self.accepted: list[Request] = []
        self.turned_away: list[Request] = []
        self.violations: list[str] = []
        self.tunnels = 0
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True)
        wire.message_types()

    def start(self) -> "Receiver":
        self.server_activate()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()
        assert not self.violations, self.violations[0]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """An agent may give up on a request at any time."""
        if not isinstance(sys.exc_info()[1], OSError):
            self.violations.append(traceback.format_exc())

    def flags(self) -> list[str]:
        """Points all three of an agent's sinks here."""
        return [word for sink in SINKS for word in (f"--{sink}", self.url)]

    def uploads(self, sink: str) -> list[wire.Upload]:
        return [request.upload for request in self.accepted if request.sink == sink]
