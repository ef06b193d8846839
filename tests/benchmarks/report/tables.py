"""The readings as Markdown, and their places in docs/benchmarks.md."""

import math
import re

from tests.benchmarks.report.targets import BESIDE_PEERS, MORE, OTHERS

_BLOCK = re.compile(r"(<!-- bench: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def fill_in(page, results):
    """Replaces what stands between each `<!-- bench: NAME -->` and its `<!-- end -->`."""
    return _BLOCK.sub(
        lambda result: f"{result[1]}{render_block(result[2], results)}\n{result[3]}", page
    )


def render_block(name, results):
    if name == "machine":
        return _render_machines(results)
    if name == "targets":
        return _render_targets(results)
    return _render_section(results.get_readings(name))


def render_durations(results):
    rows = [
        [section, f"{size:,}" if size else "", f"{reading['took']:.0f} s"]
        for section in results.sections
        for size, reading in results.get_readings(section).items()
    ]
    return _render_table(["", "Notes", "Duration"], rows)


def format_amount(value, unit):
    """Three figures, and no exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    number = f"{value:,.{min(decimals, 3) if unit else 3}f}"
    return f"{number}{unit}" if unit in ("x", "%", "") else f"{number} {unit}"


def _format_cell(cell):
    if isinstance(cell, list):
        return format_amount(*cell)
    return format_amount(cell, "s") if cell >= 1 else format_amount(cell * 1000, "ms")


def _render_table(head, rows):
    if not rows:
        return "Not measured."
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" + "|--:" * (len(head) - 1) + "|", *lines[1:]])


def _render_section(readings):
    """Sizes stand side by side while the table stays narrow, and else one below the other."""
    tables = {size: reading["rows"] for size, reading in readings.items()}
    rows = dict.fromkeys(row for table in reversed(tables.values()) for row in table)
    columns = dict.fromkeys(c for table in tables.values() for row in table.values() for c in row)

    def format_cells(size, row):
        result = tables[size].get(row, {})
        return [_format_cell(result[column]) if column in result else "" for column in columns]

    if len(tables) * len(columns) > 6 and len(tables) > 1:
        body = [[row, f"{size:,}", *format_cells(size, row)] for size in tables for row in rows]
        return _render_table(["", "Notes", *columns], body)
    head = [
        _format_heading(size, column, len(columns) == 1) for size in tables for column in columns
    ]
    body = [[row, *(cell for size in tables for cell in format_cells(size, row))] for row in rows]
    return _render_table(["", *head], body)


def _format_heading(size, column, is_alone):
    if not size:
        return column
    return f"{size:,} notes" if is_alone else f"{column} ({size:,})"


def _render_targets(results):
    rows = []
    for target in (*BESIDE_PEERS, *OTHERS):
        if (figure := target.compute_figure(results)) is None:
            continue
        sign, space = "≥" if target.better == MORE else "≤", " " * (target.unit not in "x%")
        levels = [
            "" if level is None else f"{sign} {level:g}{space}{target.unit}"
            for level in (target.must, target.aim)
        ]
        reached = "must" if target.is_reached(figure, target.must) else "**missed**"
        reached = "aim" if target.is_reached(figure, target.aim) else reached
        rows.append([target.name, format_amount(figure, target.unit), *levels, reached])
    return _render_table(["", "Measured", "Must", "Aim", "Reached"], rows)


def _render_machines(results):
    readings = [reading for by_size in results.sections.values() for reading in by_size.values()]
    runs = sorted({(reading["date"], reading["machine"]) for reading in readings})
    return "\n".join(f"Measured on {day}, on {machine}." for day, machine in runs)
