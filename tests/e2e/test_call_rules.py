"""Every built-in rule of --calls, against real extensions, libraries and servers."""

import gzip
import re
from contextlib import closing

import pytest

from harness import CASES, ROOT, calls
from harness.calls import SCRIPTS, SECRET, assert_same, counting, expected
from harness.servers import Fpm, new_folder
from harness.services import Memcached, PostgreSql, Redis, WebService

BUILT_IN = (ROOT / "user/rule/built_in.rules").read_text()
EXTENSIONS = "mysqlnd mysqli pdo pdo_mysql pdo_pgsql pdo_sqlite pgsql sqlite3 curl ctype tokenizer"
EXTENSIONS += " mbstring igbinary msgpack redis memcached"
PLAIN_SCRIPTS = ("pdo", "mysqli", "pgsql", "sqlite", "http", "caches", "files", "own")
DRIVERS = ("sqlite", "mysql", "pgsql")
# From the top of queries.php: the caller, the statement and its calls.
QUERIES = {
    ("load_orders", "[sql SELECT id FROM orders WHERE note <> ?]"): 1,
    ("load_note", "[sql SELECT note FROM orders WHERE id = ?]"): 40,
    ("count_after", "[sql SELECT count(*) FROM orders WHERE id > ?]"): 7,
    (str(CASES / "queries.php"), "[sql DROP TABLE IF EXISTS orders]"): 1,
    (str(CASES / "queries.php"), "[sql CREATE TABLE orders (id INTEGER, note TEXT)]"): 1,
    (str(CASES / "queries.php"), "[sql INSERT INTO orders VALUES (?)]"): 1,
}


@pytest.fixture
def services(processes, workdir, mariadb):
    """The environment that tells the scripts where they are."""
    with closing(PostgreSql(processes, workdir)) as server, WebService() as web:
        postgresql = f"host={server.folder} user=postgres"
        yield {
            "DSN_sqlite": "sqlite::memory:",
            "DSN_mysql": f"mysql:unix_socket={mariadb.socket};dbname=app",
            "DSN_pgsql": f"pgsql:{postgresql}",
            "MARIADB": mariadb.socket,
            "POSTGRESQL": postgresql,
            "REDIS": Redis(processes, workdir).socket,
            "MEMCACHED": Memcached(processes, workdir).socket,
            "WEB": f"127.0.0.1:{web.server_port}",
            "FOLDER": new_folder(workdir, "files"),
            "no_proxy": "*",
            "NO_PROXY": "*",
        }


@pytest.fixture
def start_pool(processes, workdir, own_php, services):
    def start(**options):
        extensions = ["json"] * (own_php.version < (8, 0)) + EXTENSIONS.split()
        ini = {"extension": extensions, "error_reporting": "E_ALL&~E_DEPRECATED"}
        return Fpm(processes, workdir, own_php, ini=ini, env=services, **options)

    return start


def run_scripts(fpm, names):
    return "".join(fpm.request(SCRIPTS / f"{name}.php") for name in names)


def check_queries(phpperf, fpm, services, rounds):
    with counting(phpperf, "--mode", "wall", "-F", 999, "-p", fpm.pid) as run:
        for driver in DRIVERS * rounds:
            dsn = {"DSN": services[f"DSN_{driver}"]}
            fpm.request(CASES / "queries.php", f"/{driver}", params=dsn)
    run.assert_exact()
    found = run.report("--by", "endpoint").mapped(lambda stack: (stack[0], stack[-3], stack[-1]))
    assert found == {
        (f"[endpoint GET /{driver}]", *query): count * rounds
        for driver in DRIVERS
        for query, count in QUERIES.items()
    }
    assert SECRET.encode() not in gzip.decompress(run.path.read_bytes())


def check_scripts(phpperf, fpm, names, rules, with_uncounted=False):
    with counting(phpperf, *rules, "--mode", "wall", "-F", 999, "-p", fpm.pid) as run:
        output = run_scripts(fpm, names)
    assert_same(run.by_line(), expected(output, with_uncounted))
    run.assert_exact()
    assert SECRET.encode() not in gzip.decompress(run.path.read_bytes())
    return {stack[i - 1] for stack in run.counts for i, f in enumerate(stack) if calls.markers([f])}


def count_everything(workdir):
    """The rules with `count = no`, made to count: no sample need then fall in such a call."""
    rules = [rule for rule in BUILT_IN.split("\n\n") if "count = no" in rule]
    text = "\n".join(["version = 1", *rules, ""]).replace("count = no", "count = yes")
    (workdir / "all.rules").write_text(text)
    return ("--rules", workdir / "all.rules", "--rules", SCRIPTS / "own.rules")


@pytest.mark.sanitized
def test_each_rule_gives_its_text_and_count(phpperf, start_pool, services, workdir):
    fpm = start_pool()
    check_queries(phpperf, fpm, services, rounds=1)
    own = ("--rules", SCRIPTS / "own.rules")
    marked = check_scripts(phpperf, fpm, (*PLAIN_SCRIPTS, "libraries"), own)
    marked |= check_scripts(phpperf, fpm, PLAIN_SCRIPTS, count_everything(workdir), True)
    named = ",".join(re.findall(r"^function = (.*)", BUILT_IN, re.M)).replace(" ", "").split(",")
    untested = {name for name in named if name.lower() not in map(str.lower, marked)}
    # Hooks are in test_call_sites.py, and Debian's Twig is too old to have yield().
    assert {name for name in untested if not re.search("action|filters|Hook", name)} == {
        "Twig\\Template::yield"
    }


@pytest.mark.long
@pytest.mark.parametrize(
    "php, mode",
    [("7.4", "plain"), ("7.4", "opcache"), ("8.2", "opcache"), ("8.2", "jit-function")]
    + [("8.4", "plain"), ("8.4", "opcache")],
    indirect=["php"],
)
def test_each_version_with_workers_that_serve_one_request(
    phpperf, php, start_pool, services, workdir, mode
):
    """A new worker has touched none of opcache's pages, where the texts are."""
    fpm = start_pool(mode=mode, workers=2, pool={"pm.max_requests": 1})
    check_queries(phpperf, fpm, services, rounds=3)
    check_scripts(phpperf, fpm, PLAIN_SCRIPTS * 2, count_everything(workdir), True)
