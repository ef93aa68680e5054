"""Random generators whose variables opcache's optimiser can fold, drop and move."""

import random

NAMES = ("$a", "$b", "$c", "$d")


def _value(rng: random.Random) -> str:
    number, name = rng.randrange(100), rng.choice(NAMES)
    return rng.choice(
        [f"{number}", f"'s{number}'", f"[{number}]", name, f"$n + {number}", "'t' . $n"]
        + [f"text({number})", f"[$n, {number}]", "new Plain()", f"new Built({number})", "null"]
    )


def _block(rng: random.Random, depth: int) -> str:
    statements = []
    for _ in range(rng.randrange(2, 6)):
        name, number = rng.choice(NAMES), rng.randrange(100)
        inner = _block(rng, depth - 1) if depth else ""
        choices = [f"{name} = {_value(rng)};"] * 5 + [f"see({name});"] * 2 + ["yield;"] * 3
        choices += [
            f"unset({name}); yield; {name} = {number};",
            f"{name} = []; {name}[] = {number}; yield; {name}['k'] = $n;",
            f"{name} = new Plain(); {name}->p = {number}; yield; see({name}->p);",
            f"{name} = {number}; {name}++; yield; {name} += $n;",
            f"if ($n == {number}) {{ throw new Exception(); }}",
            f"if ($n == {number + 100}) {{ return; }}",
            f"if (see($n) % 2) {{ {inner} }}",
            f"foreach ([1, 2] as {name}) {{ {inner} }}",
            f"for ($i{depth} = 0; $i{depth} < 2; $i{depth}++) {{ {inner} }}",
        ]
        statements.append(rng.choice(choices))
    return " ".join(statements)


def program(seed: int, functions: int) -> str:
    """It leaves each generator suspended at each of its first yields, and prints "ready"."""
    rng = random.Random(seed)
    lines = [
        "<?php class Plain { public $p = 0; }",
        "class Built { public $p; function __construct($p) { $this->p = $p; } }",
        "function see($value) { return $GLOBALS['seen'] = $value; }",
        "function text($number): string { return 'n' . see($number); }",
    ]
    start = " ".join(f"{name} = $n;" for name in NAMES)
    lines += [
        f"function f{i}(int $n, string $stop) {{ {start} {_block(rng, 2)} yield; }}"
        for i in range(functions)
    ]
    lines += [
        f"for ($i = 0; $i < {functions}; $i++) for ($stop = 0; $stop < 6; $stop++) {{",
        "    $kept[] = $generator = ('f' . $i)(1000 + $stop, 's' . $stop);",
        "    for ($generator->current(), $k = 0; $k < $stop; $k++) $generator->next();",
        "}",
        "echo 'ready'; sleep(600);",
    ]
    return "\n".join(lines)
