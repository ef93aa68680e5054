"""Traces with call markers and counts, written without phpperf."""

from pathlib import Path

WHEN = "2024-05-01T12:00:00.000000Z"
SELECT = "SELECT * FROM t WHERE id = ?"
LONG = 'INSERT INTO "a;b" [c] </script> ' + "größe, " * 500 + "(?)"

# Frames from the root, milliseconds, calls, endpoint.
Record = tuple[list[str], int, int, str]

MAIN = "main (/app/index.php:4)"
QUERY = ["Db::run (/app/vendor/db/Db.php:9)", "PDO::query"]
IN_HOOK = [MAIN, "do_action (/wp-includes/plugin.php:5)", "[hook init]"]
FROM_CART = [*IN_HOOK, "cart (/app/cart.php:12)", *QUERY, f"[sql {SELECT}]"]
FROM_USER = [MAIN, "user (/app/user.php:7)", *QUERY, f"[sql {SELECT}]"]

TIMES: list[Record] = [
    ([*FROM_CART, "[waiting]"], 10, 0, "GET /cart"),
    ([*FROM_USER, "[waiting]"], 20, 0, "GET /"),
    (FROM_USER, 10, 0, "GET /"),
    (IN_HOOK, 40, 0, "GET /cart"),
    ([MAIN], 20, 0, "GET /"),
]
COUNTS: list[Record] = [
    *[(FROM_CART, 0, 1, "GET /cart")] * 3,
    (FROM_USER, 0, 1, "GET /"),
    *[([MAIN, "save (/app/save.php:2)", *QUERY, f"[sql {LONG}]"], 0, 1, "POST /save")] * 2,
]


def write(path: Path, records: list[Record], counts: str | None = "exact") -> Path:
    lines = ["# phpperf trace version=1 mode=wall period_ns=1000000"]
    for frames, ms, calls, endpoint in records:
        fields = f"weight_ns={ms * 10**6}" + f" calls={calls}" * bool(calls)
        lines += [f'{WHEN} pid=7 tid=7 {fields} frames={len(frames)} endpoint="{endpoint}"']
        lines += [f"    {frame}" for frame in reversed(frames)]
    if counts:
        lines += [f"{WHEN} weight_ns=0 call_counts={counts} frames=0"]
    path.write_text("\n".join(lines) + "\n")
    return path
