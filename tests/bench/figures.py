"""The results of every round, their medians, and tables of them."""

import statistics
from typing import Mapping, Sequence

Round = dict[str, float]


class Figures(dict[str, dict[str, dict[str, list[float]]]]):
    """By scenario, then subject, then measure: a value for each round."""

    def add(self, scenario: str, subject: str, values: Round) -> None:
        measures = self.setdefault(scenario, {}).setdefault(subject, {})
        for measure, value in values.items():
            measures.setdefault(measure, []).append(value)

    def rounds(self, scenario: str, subject: str, measure: str) -> list[float]:
        return self.get(scenario, {}).get(subject, {}).get(measure, [])

    def median(self, scenario: str, subject: str, measure: str) -> float:
        """NaN if it was not measured."""
        return statistics.median(self.rounds(scenario, subject, measure) or [float("nan")])

    def print(self, scenarios: Sequence[str], columns: Mapping[str, str]) -> None:
        """`columns` gives the heading of each measure."""
        rows = [["", "", *columns.values()]]
        for scenario in scenarios:
            title = scenario
            for subject in self.get(scenario, {}):
                cells = [summary(self.rounds(scenario, subject, measure)) for measure in columns]
                if any(cells):
                    rows.append([title, subject, *cells])
                    title = ""
        print_table(rows)


def number(value: float) -> str:
    """About three digits, and no exponent."""
    return (
        f"{value:,.{0 if abs(value) >= 100 or value % 1 == 0 else 1 if abs(value) >= 10 else 2}f}"
    )


def summary(values: Sequence[float]) -> str:
    """The median, then half the distance from the lowest round to the highest."""
    if not values:
        return ""
    spread = (max(values) - min(values)) / 2
    return number(statistics.median(values)) + (f" ±{number(spread)}" if spread else "")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, so that the docs can take it as it is. The first row has the headings."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    print()
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|")
    print(flush=True)
