"""What an application calls, on unix sockets or loopback. MariaDB is in servers.py."""

import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .privileges import as_user
from .processes import Processes, accepts
from .servers import new_folder, require_program

NOBODY = 65534


class PostgreSql:
    """Lets the user postgres into the database postgres, through a socket in `folder`."""

    def __init__(self, processes: Processes, parent: Path) -> None:
        initdb, server = (
            [
                *as_user(NOBODY),
                require_program(f"/usr/lib/postgresql/15/bin/{name}", "postgresql-15"),
            ]
            for name in ("initdb", "postgres")
        )
        self.folder = new_folder(parent, "postgresql")
        os.chown(self.folder, NOBODY, NOBODY)
        flags = ["--no-sync", "--no-locale", "--auth=trust", "--username=postgres"]
        processes.run([*initdb, *flags, "data"], cwd=self.folder)
        flags = ["-D", "data", "-F", "-k", str(self.folder), "--listen-addresses="]
        self.process = processes.start([*server, *flags], cwd=self.folder)
        self.process.wait_for_output("ready to accept connections")

    def close(self) -> None:
        """SIGKILL would leave its shared memory behind."""
        self.process.stop(signal.SIGQUIT)


class Redis:
    def __init__(self, processes: Processes, parent: Path) -> None:
        folder = new_folder(parent, "redis")
        self.socket = folder / "socket"
        flags = ["--port", 0, "--unixsocket", self.socket, "--save", ""]
        program = require_program("redis-server", "redis-server")
        self.process = processes.start([program, *flags], cwd=folder)
        self.process.wait_until(lambda: accepts(self.socket), "Redis to listen")


class Memcached:
    def __init__(self, processes: Processes, parent: Path) -> None:
        self.socket = new_folder(parent, "memcached") / "socket"
        program = require_program("memcached", "memcached")
        self.process = processes.start([program, "-u", "root", "-t", 1, "-s", self.socket])
        self.process.wait_until(lambda: accepts(self.socket), "Memcached to listen")


class _MethodHandler(BaseHTTPRequestHandler):
    def answer(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", f"method/{self.command}")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else b"ok")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, format: str, *args: Any) -> None:
        pass


class WebService(ThreadingHTTPServer):
    """Within a `with` block it answers "ok", with the method that it got as the content's type."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _MethodHandler)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()
