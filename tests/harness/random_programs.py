"""Random PHP programs for fixtures/truth/oracle.php. One seed always gives the same program.

A program is a tree of calls. Each node declares some code, reached by one construct, whose body
calls the node's children. In the templates, @ is the node's number and BODY its statements.
"""

import random
from dataclasses import dataclass
from pathlib import Path

from . import FIXTURES


@dataclass(frozen=True)
class Construct:
    declaration: str
    call: str
    since: tuple[int, int] = (7, 0)
    generator: bool = False  # its body may yield
    fiber: bool = False  # its body, and all that it calls, may suspend
    pins_fiber: bool = False  # PHP cannot switch fibers under it


FUNCTION = "function f@() { BODY }"
GENERATOR = "function f@() { BODY yield 1; burn(); }"
DELEGATE = Construct(GENERATOR, "yield from f@(); burn();", generator=True)
WIDE = "function f@() { BODY return; " + " = ".join(f"$v{i}" for i in range(4000)) + " = 0; }"

CONSTRUCTS = (
    Construct(FUNCTION, "f@();"),
    Construct(WIDE, "f@();"),
    Construct("function f@($n) { burn(); if ($n) return f@($n - 1); BODY }", "f@(2);"),
    Construct(
        "function f@() { BODY throw new Exception(); }", "try { f@(); } catch (Exception $e) {}"
    ),
    Construct("class C@ { function m() { BODY } }", "(new C@)->m();"),
    Construct("class C@ { static function m() { BODY } } class D@ extends C@ {}", "D@::m();"),
    Construct("trait T@ { function m() { BODY } } class C@ { use T@; }", "(new C@)->m();"),
    Construct("class C@ { function __construct() { BODY } }", "new C@;"),
    Construct("class C@ { function __call($n, $a) { BODY } }", "(new C@)->missing@();"),
    Construct("class C@ { static function __callStatic($n, $a) { BODY } }", "C@::missing@();"),
    Construct("class C@ { function __get($n) { BODY } }", "$value = (new C@)->missing;"),
    Construct("class C@ { function __invoke() { BODY } }", "(new C@)();"),
    Construct("class C@ { function __destruct() { BODY } }", "new C@;", pins_fiber=True),
    Construct(
        "class C@ { function __toString() { BODY return ''; } }", "$text = implode('', [new C@]);"
    ),
    Construct("", "(function () { BODY })();"),
    Construct("", "(new class { function m() { BODY } })->m();"),
    Construct(FUNCTION, "array_map('f@', [1]);"),
    Construct(FUNCTION, "(new ReflectionFunction('f@'))->invoke();"),
    Construct("function f@() { BODY return 0; }", "$pair = [1, 2]; usort($pair, 'f@');"),
    Construct(FUNCTION, "eval('burn(); f@();');"),
    Construct("FILE", "include __DIR__ . '/part@.php';"),
    Construct(
        FUNCTION,
        "set_error_handler('f@'); trigger_error('x'); restore_error_handler();",
        pins_fiber=True,
    ),
    Construct("function loadMissing@() { BODY }", "class_exists('Missing@');", pins_fiber=True),
    Construct(GENERATOR, "foreach (f@() as $item) {}", generator=True),
    Construct(GENERATOR, "iterator_to_array(f@());", generator=True),
    Construct(GENERATOR, "for ($g = f@(); $g->valid(); $g->next());", generator=True),
    Construct(FUNCTION, "(fn () => [burn(), f@()])();", since=(7, 4)),
    Construct(FUNCTION, "f@(...)();", since=(8, 1)),
    Construct("enum E@ { case A; function m() { BODY } }", "E@::A->m();", since=(8, 1)),
    *[
        Construct(
            FUNCTION,
            "$f = new Fiber('f@'); for ($f->start(); !$f->isTerminated(); $f->resume());",
            since=(8, 1),
            fiber=True,
        )
    ]
    * 3,
    Construct("class C@ { public $p { get { BODY return 1; } } }", "(new C@)->p;", since=(8, 4)),
)

PRELUDE = f"""<?php
require '{FIXTURES}/truth/oracle.php';
spl_autoload_register(function ($class) {{ burn(); ("load$class")(); }});
"""


class _Writer:
    def __init__(self, seed: int, version: tuple[int, int], folder: Path) -> None:
        self.random, self.folder = random.Random(seed), folder
        self.constructs = [construct for construct in CONSTRUCTS if construct.since <= version]
        self.declarations: list[str] = []
        self.nodes = 0

    def body(self, size: int, in_generator: bool, in_fiber: bool, pinned: bool) -> str:
        """Statements, one a line, that hold `size` nodes."""
        lines = ["burn();"]
        while size:
            part = self.random.randint(1, min(size, 12))
            size -= part
            choices = [each for each in self.constructs if not (each.fiber and pinned)]
            delegates = in_generator and self.random.random() < 0.6
            construct = DELEGATE if delegates else self.random.choice(choices)
            lines.append(self.node(construct, part - 1, in_fiber, pinned))
            if in_generator and self.random.random() < 0.3:
                lines.append("yield 1; burn();")
        if in_fiber and not pinned and self.random.random() < 0.5:
            lines.append("Fiber::suspend(); burn();")
        return "\n" + "\n".join(lines) + "\n"

    def node(self, construct: Construct, size: int, in_fiber: bool, pinned: bool) -> str:
        self.nodes += 1
        number = str(self.nodes)
        body = self.body(
            size, construct.generator, in_fiber or construct.fiber, pinned or construct.pins_fiber
        )
        declaration, call = (
            text.replace("@", number).replace("BODY", body)
            for text in (construct.declaration, construct.call)
        )
        if declaration == "FILE":
            (self.folder / f"part{number}.php").write_text(f"<?php{body}")
        else:
            self.declarations.append(declaration)
        return call


def write_program(seed: int, version: tuple[int, int], folder: Path, size: int = 50) -> Path:
    """Writes a program of `size` nodes that this version of PHP can run, and returns its path."""
    writer = _Writer(seed, version, folder)
    body = writer.body(size, in_generator=False, in_fiber=False, pinned=False)
    main = folder / "main.php"
    main.write_text(
        PRELUDE + "\n".join(writer.declarations) + f"\nrepeat(function () {{{body}}});\n"
    )
    return main
