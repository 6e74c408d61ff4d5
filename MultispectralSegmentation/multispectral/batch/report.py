"""The cohort's report: one HTML file that needs no other, with the doubtful cases first."""

import base64
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from itertools import zip_longest
from pathlib import Path
from typing import Any

from .. import __version__
from ..base.tables import format_cell
from ..io.atomic import whole_file
from .outcomes import Outcome
from .records import SegmentFigures

_STYLE = """
:root { color-scheme: light dark; --line: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
section { border-top: 1px solid var(--line); margin-top: 1.5rem; break-inside: avoid; }
h2, li, a { overflow-wrap: anywhere; } h2 { font-size: 1.15rem; } li { white-space: pre-line; }
img { width: 100%; display: block; } summary { cursor: pointer; } nav a { margin-right: .7em; }
.wide { overflow-x: auto; } table { border-collapse: collapse; margin: .6rem 0; font-size: 14px; }
td { white-space: nowrap; }
th, td { padding: .15rem .6rem; border-bottom: 1px solid var(--line); text-align: left; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.status { color: white; border-radius: 4px; padding: .1em .5em; font-size: 13px; vertical-align: middle; }
.failed { background: #b3261e; } .check { background: #9a5b00; } .ok { background: #26703a; }
.swatch { display: inline-block; width: .8em; height: .8em; margin-right: .4em; border-radius: 2px; }
"""


def write_report(outcomes: Sequence[Outcome], title: str, path: Path) -> None:
    ordered = sorted(outcomes, key=lambda outcome: outcome.doubt, reverse=True)
    counts = Counter(outcome.status for outcome in ordered)
    index = [
        f"<p>{_badge(status, f'{count} {status}')} "
        + " ".join(
            f'<a href="#case-{number}">{escape(outcome.case.name)}</a>'
            for number, outcome in enumerate(ordered)
            if outcome.status == status
        )
        + "</p>"
        for status, count in counts.items()
    ]
    page = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport"
  content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title><style>{_STYLE}</style></head><body>
<h1>{escape(title)}</h1>
<p>Doubtful cases come first. Results are filled with colour; a reference is outlined in white.</p>
<nav>{"".join(index)}</nav>
{"".join(_section(number, outcome) for number, outcome in enumerate(ordered))}
<section><p>multispectral {__version__}. Research software, not a medical device.</p></section>
</body></html>
"""
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _section(number: int, outcome: Outcome) -> str:
    case, record = outcome.case, outcome.record
    parts = [
        f'<section id="case-{number}"><h2>{escape(case.name)} {_badge(outcome.status, outcome.status)}</h2>'
    ]
    if outcome.flags:
        parts.append("<ul>" + "".join(f"<li>{escape(flag)}</li>" for flag in outcome.flags) + "</ul>")
    if (picture := f"{case.job}.jpg") in record.files:
        data = base64.b64encode((case.folder / picture).read_bytes()).decode()
        parts.append(f'<img alt="Slices of {escape(case.name)}" src="data:image/jpeg;base64,{data}">')
    if record.figures:
        rows = (_figure_row(*pair) for pair in zip_longest(record.figures, record.segments))
        headings = (
            _cell(name, "th", not isinstance(value, str)) for name, value in record.figures[0].items()
        )
        parts.append(_table(["".join(headings), *rows]))
    if not record.error:
        made = {"version": record.version} | record.arguments | record.settings | case.notes
        rows = (_cell(name, "th") + _cell(_text(value)) for name, value in made.items())
        parts.append(f"<details><summary>Inputs and settings</summary>{_table(rows)}</details>")
    return "\n".join(parts) + "</section>\n"


def _figure_row(row: dict[str, Any], segment: SegmentFigures | None) -> str:
    name, color = (segment.name, segment.color) if segment else (None, None)
    swatch = f'<span class="swatch" style="background: {escape(color)}"></span>' if color else ""
    return "".join(
        f"<td>{swatch}{escape(str(value))}</td>"
        if name is not None and value == name
        else _cell("-" if value is None else format_cell(value), "td", not isinstance(value, str))
        for value in row.values()
    )


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ("; " if value and isinstance(value[0], list) else ", ").join(map(_text, value))
    return "" if value is None else str(value)


def _table(rows: Iterable[str]) -> str:
    return '<div class="wide"><table>' + "".join(f"<tr>{row}</tr>" for row in rows) + "</table></div>"


def _cell(text: str, tag: str = "td", number: bool = False) -> str:
    style = ' class="number"' if number else ""
    return f"<{tag}{style}>{escape(text)}</{tag}>"


def _badge(status: str, text: str) -> str:
    return f'<span class="status {status}">{text}</span>'
