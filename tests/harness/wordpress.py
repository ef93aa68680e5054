"""Debian's WordPress, with ten posts, under nginx, FPM and MariaDB."""

import json
import os
from contextlib import suppress
from pathlib import Path

from . import FIXTURES, Missing, builds
from .folded import Profile
from .php import Php
from .processes import Processes
from .servers import Fpm, MariaDb, Nginx, new_folder

THEME = Path("/usr/share/wordpress/wp-content/themes/twentytwentythree")
SCRIPTS = FIXTURES / "wordpress"


class WordPress:
    """With `excimer_hz`, Excimer samples every request on the CPU clock at that rate."""

    def __init__(
        self,
        processes: Processes,
        parent: Path,
        workers: int = 2,
        mode: str = "opcache",
        excimer_hz: int | None = None,
        php: Php | None = None,
        logs_sql: bool = False,
    ) -> None:
        if not THEME.exists():
            raise Missing(
                "wordpress", "install the packages wordpress and wordpress-theme-twentytwentythree"
            )
        php, content = php or builds.get("8.2"), new_folder(parent, "wordpress")
        self.content = content
        (content / "themes").symlink_to(THEME.parent)
        self._excimer_log = content / "excimer.jsonl"
        self._excimer_log.touch()
        self.database = MariaDb(processes, parent, logs_sql)

        env: dict[str, object] = {"WP_CONTENT_DIR": content, "DB_SOCKET": self.database.socket}
        extensions = ["mysqlnd", "mysqli", "ctype", *(["json"] if php.version < (8, 0) else [])]
        processes.run(php.command(SCRIPTS / "install.php", ini={"extension": extensions}), env)
        if excimer_hz:
            extensions.append("excimer")
            env |= {"EXCIMER_HZ": excimer_hz, "EXCIMER_LOG": self._excimer_log}
        self.fpm = Fpm(processes, parent, php, workers, mode, {"extension": extensions}, env=env)
        self.nginx = Nginx(processes, parent, self.fpm, SCRIPTS / "index.php")
        self.url = f"http://127.0.0.1:{self.nginx.port}/"
        self.front_page()

    def front_page(self) -> None:
        page = self.nginx.get("/")
        assert "Post number 10" in page, page[:2000]

    def put_first(self) -> None:
        """Schedules the site as on an idle machine, which Excimer needs to be right.

        Its timer is checked only at scheduler ticks, which is also when a busy machine lets a
        woken worker run. That moves up to 10 points between functions. A thread delivers the
        timer, so each worker must have served a page.
        """
        workers = self.fpm.workers()
        for pid in [*workers, self.database.process.pid]:
            for thread in map(int, os.listdir(f"/proc/{pid}/task")):
                is_timer = pid in workers and thread != pid
                with suppress(ProcessLookupError, PermissionError):
                    os.setpriority(os.PRIO_PROCESS, thread, -15)
                    os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(1 + is_timer))

    def take_excimer_profile(self) -> Profile:
        """What Excimer saw since the last call. Call it while no request is running.

        Excimer takes a sample that is due at PHP's next jump or call. One known to be from a
        function's entry was due before that function began, so it counts for the caller.
        """
        profile = Profile()
        for sample in map(json.loads, self._excimer_log.read_text().splitlines()):
            stack = tuple(sample["stack"])
            profile[stack[:-1] if sample["at_entry"] else stack] += sample["count"]
        self._excimer_log.write_text("")
        return profile
