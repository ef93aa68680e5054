"""Real servers on unix sockets or loopback. Each keeps its files in a new folder under `parent`.

Some drop their privileges, so everyone must be able to read `parent`.
"""

import shutil
import tempfile
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator, Mapping

from . import Missing, fastcgi
from .php import Ini, Php
from .processes import PATIENCE, Env, Processes, accepts, descendants, free_port


def require_program(name: str, package: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not path:
        raise Missing(package, f"{name} is missing: install the package {package}")
    return path


def new_folder(parent: Path | None, name: str) -> Path:
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
    folder.chmod(0o755)
    return folder


def http_get(port: int, path: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE) as response:
        return str(response.read().decode(errors="surrogateescape"))


@contextmanager
def load(send: Callable[[], object], clients: int = 1) -> Iterator[None]:
    """For the length of a `with` block, each client calls `send` again and again."""
    done = threading.Event()

    def client() -> None:
        while not done.is_set():
            send()

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client) for _ in range(clients)]
        try:
            yield
        finally:
            done.set()
    for finished in running:
        finished.result()


class Fpm:
    """One static pool. `pool` adds to its settings, for example {"pm.max_requests": 5}.

    `other_pools` are further ones of the same master, by name, each with what it adds.
    """

    def __init__(
        self,
        processes: Processes,
        parent: Path,
        php: Php,
        workers: int = 1,
        mode: str = "plain",
        ini: Ini | None = None,
        pool: Ini | None = None,
        env: Env | None = None,
        name: str = "www",
        other_pools: Mapping[str, Ini] | None = None,
    ) -> None:
        if not (php.fpm and php.fpm.exists()):
            raise Missing("fpm", f"PHP {php.name} has no FPM here")
        folder = new_folder(parent, "fpm")
        self.socket = folder / "socket"
        self.sockets = {name: self.socket, **{other: folder / other for other in other_pools or {}}}
        lines = ["[global]", "error_log = /dev/stderr"]
        for each, own in {name: pool or {}, **(other_pools or {})}.items():
            settings = {"listen": self.sockets[each], "listen.mode": "0666", "clear_env": "no"}
            settings |= {"pm": "static", "pm.max_children": workers, **own}
            lines += [f"[{each}]", *(f"{key} = {value}" for key, value in settings.items())]
        config = folder / "fpm.conf"
        config.write_text("\n".join(lines) + "\n")
        flags = ["--nodaemonize", "--allow-to-run-as-root", "--fpm-config", config]
        self.process = processes.start([*php.loader, php.fpm, *php.options(mode, ini), *flags], env)
        self.pid = self.process.pid
        self.process.wait_for_output("ready to handle connections")

    def workers(self) -> list[int]:
        return descendants(self.pid)

    def request(
        self,
        script: Path,
        uri: str = "/",
        method: str = "GET",
        params: Mapping[str, str] | None = None,
        body: bytes = b"",
        pool: str | None = None,
    ) -> str:
        """Asks as a web server asks a front controller, and returns the body of a 200 response."""
        standard = {
            "REQUEST_METHOD": method,
            "REQUEST_URI": uri,
            "QUERY_STRING": uri.partition("?")[2],
            "SCRIPT_FILENAME": str(script),
            "SCRIPT_NAME": f"/{script.name}",
            "CONTENT_LENGTH": str(len(body)),
            "SERVER_PROTOCOL": "HTTP/1.1",
        }
        address = self.sockets[pool] if pool else self.socket
        response, log = fastcgi.request(address, {**standard, **(params or {})}, body)
        headers, _, text = response.partition(b"\r\n\r\n")
        assert b"Status:" not in headers and not log, (response, log)
        return text.decode(errors="surrogateescape")


class Apache:
    """Debian 12's prefork Apache with mod_php, serving `documents` through their index.php."""

    def __init__(
        self,
        processes: Processes,
        parent: Path,
        documents: Path,
        workers: int = 2,
        is_logged: bool = False,
    ) -> None:
        program = require_program("apache2", "libapache2-mod-php8.2")
        folder, modules = new_folder(parent, "apache"), "/usr/lib/apache2/modules"
        self.port = free_port()
        self.log = folder / "access.log"  # of each request: its X-Request-Id, path and status
        logging = (
            f'CustomLog {self.log} "%{{X-Request-Id}}i %{{REQUEST_URI}}e %>s"' if is_logged else ""
        )
        (folder / "php.ini").write_text(f"display_errors = {not is_logged}\n")
        (folder / "apache.conf").write_text(
            f"""
            LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
            LoadModule authz_core_module {modules}/mod_authz_core.so
            LoadModule dir_module {modules}/mod_dir.so
            LoadModule php_module {modules}/libphp8.2.so
            ServerName 127.0.0.1
            Listen 127.0.0.1:{self.port}
            PidFile {folder}/pid
            ErrorLog /dev/stderr
            {logging}
            User nobody
            Group nogroup
            StartServers {workers}
            MinSpareServers {workers}
            MaxRequestWorkers {workers}
            PHPIniDir {folder}
            DocumentRoot {documents}
            FallbackResource /index.php
            <FilesMatch "\\.php$">
                SetHandler application/x-httpd-php
            </FilesMatch>
            """
        )
        argv = [program, "-d", folder, "-f", "apache.conf", "-DFOREGROUND"]
        self.process = processes.start(argv, {"PHP_INI_SCAN_DIR": ""})
        self.pid = self.process.pid
        self.process.wait_for_output("resuming normal operations")

    def get(self, path: str) -> str:
        return http_get(self.port, path)


class Nginx:
    """Sends every request to `script` in `fpm`."""

    def __init__(
        self, processes: Processes, parent: Path, fpm: Fpm, script: Path, is_logged: bool = False
    ) -> None:
        program = require_program("nginx", "nginx-light")
        folder = new_folder(parent, "nginx")
        self.port = free_port()
        self.log = folder / "access.log"  # as Apache's
        kinds = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
        (folder / "nginx.conf").write_text(
            f"""
            daemon off;
            pid {folder}/pid;
            events {{}}
            http {{
                log_format brief "$http_x_request_id $request_uri $status";
                access_log {f"{self.log} brief" if is_logged else "off"};
                {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.port};
                    root "{script.parent}";
                    location / {{ rewrite ^ /{script.name} last; }}
                    location = /{script.name} {{
                        include /etc/nginx/fastcgi.conf;
                        fastcgi_param HTTP_HOST $http_host;
                        fastcgi_pass unix:{fpm.socket};
                    }}
                }}
            }}
            """
        )
        self.process = processes.start([program, "-e", "stderr", "-c", folder / "nginx.conf"])
        self.process.wait_until(lambda: accepts(self.port), "nginx to listen")

    def get(self, path: str) -> str:
        return http_get(self.port, path)


class MariaDb:
    """Holds the empty database `app`, and lets anyone in through `socket`."""

    def __init__(self, processes: Processes, parent: Path, logs: bool = False) -> None:
        program = require_program("mariadbd", "mariadb-server-core")
        folder = new_folder(parent, "mariadb")
        self.socket = folder / "socket"
        (folder / "data/app").mkdir(parents=True)
        # Without grant tables it needs no system database, which is slow to make.
        flags = ["--no-defaults", "--user=root", "--skip-networking", "--skip-grant-tables"]
        flags += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        flags += [f"--datadir={folder}/data", f"--socket={self.socket}"]
        self.general_log = folder / "general.log"
        flags += ["--general-log", f"--general-log-file={self.general_log}"] * logs
        self.process = processes.start([program, *flags])
        self.process.wait_for_output("ready for connections")
