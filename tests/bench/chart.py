"""The two main scenarios of the part "cost" as an SVG bar chart."""

from html import escape

from .contenders import NATIVE, OTEL, OURS, PER_FIELD, PHPSPY
from .cost import SITE, STACK
from .figures import Figures, number

WIDTH, LEFT, BARS, ROW = 720, 150, 490, 24
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 }
.page { fill: #fff } .ours { fill: #d9480f } .theirs { fill: #8c959f }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } }
"""


def panel(figures: Figures, scenario: str, top: int) -> list[str]:
    """A line for its title and for each bar. Each panel has its own linear scale."""
    costs = {
        name: figures.median(scenario, name, "cpu")
        for name in (OURS, NATIVE, PER_FIELD, OTEL, PHPSPY)
        if figures.rounds(scenario, name, "cpu")
    }
    lines = [f'<text class="title" x="12" y="{top}">CPU for each kept sample: {scenario}</text>']
    for row, name in enumerate(sorted(costs, key=costs.__getitem__), 1):
        y, length = top + row * ROW, BARS * costs[name] / max(costs.values())
        lines.append(
            f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(name)}</text>'
            f'<rect class="{"ours" if name in (OURS, NATIVE) else "theirs"}"'
            f' x="{LEFT}" y="{y - 13}" width="{length:.1f}" height="17"/>'
            f'<text x="{LEFT + length + 6:.1f}" y="{y}">{number(costs[name])} µs</text>'
        )
    return lines


def draw(figures: Figures) -> str:
    lines: list[str] = []
    bottom = 0
    for scenario in (STACK, SITE):
        rows = panel(figures, scenario, bottom + ROW)
        lines, bottom = lines + rows, bottom + len(rows) * ROW + 16
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}">',
            f'<style>{STYLE}</style><rect class="page" width="100%" height="100%"/>',
            *lines,
            "</svg>\n",
        ]
    )
