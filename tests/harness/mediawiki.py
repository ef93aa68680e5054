"""Debian's MediaWiki, newly installed, under FPM and MariaDB."""

from pathlib import Path

from . import FIXTURES, Missing
from .php import Php
from .processes import Processes
from .servers import Fpm, MariaDb, new_folder

SOURCES = Path("/usr/share/mediawiki")
EXTENSIONS = "mysqlnd mysqli ctype dom fileinfo iconv intl mbstring xml xmlreader".split()


class MediaWiki:
    def __init__(self, processes: Processes, parent: Path, php: Php) -> None:
        if not SOURCES.exists():
            raise Missing("mediawiki", "install the package mediawiki")
        folder = new_folder(parent, "mediawiki")
        self.database = MariaDb(processes, parent, logs=True)
        ini = {"extension": EXTENSIONS, "error_reporting": "E_ERROR"}
        settings = {"dbserver": f"localhost:{self.database.socket}", "dbname": "app"}
        settings |= {"dbuser": "root", "server": "http://127.0.0.1", "confpath": str(folder)}
        flags = [f"--{key}={value}" for key, value in settings.items()]
        flags += ["--pass=a password for tests", "--skins=Vector", "A test wiki", "admin"]
        processes.run(php.command(SOURCES / "maintenance/install.php", *flags, ini=ini))
        env = {"MW_CONFIG_FILE": FIXTURES / "mediawiki/settings.php", "WIKI_FOLDER": folder}
        self.fpm = Fpm(processes, parent, php, mode="opcache", ini=ini, env=env)

    def main_page(self, **params: str) -> None:
        params |= {"HTTP_HOST": "127.0.0.1", "REMOTE_ADDR": "127.0.0.1"}
        page = self.fpm.request(SOURCES / "index.php", "/index.php?title=Main_Page", params=params)
        assert "MediaWiki has been installed" in page, page[:2000]
