"""The cohort's report: one HTML file that needs no other. A summary, then the doubtful cases first."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any

from .. import __version__
from ..io.atomic import whole_file
from .outcomes import Outcome
from .records import Record
from .summary import Spread, is_on_page, spreads

_LISTED_CASES = 40
_MOST_COLUMNS = 11
_STYLE = """
:root { color-scheme: light dark; --line: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
section { border-top: 1px solid var(--line); margin-top: 1.5rem; break-inside: avoid; }
h2, li, a { overflow-wrap: anywhere; } h2, .lead { font-size: 1.15rem; font-weight: bold; }
 li { white-space: pre-line; }
img { width: 100%; display: block; } summary { cursor: pointer; } nav a { margin-right: .7em; }
.wide { overflow-x: auto; } table { border-collapse: collapse; margin: .6rem 0; font-size: 14px; }
td { white-space: nowrap; }
th, td { padding: .15rem .6rem; border-bottom: 1px solid var(--line); text-align: left; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.status { color: white; border-radius: 4px; padding: .1em .5em; font-size: 13px; vertical-align: middle; }
.failed { --is: #b3261e; } .check { --is: #b06a00; } .ok { --is: #2e8545; } .status { background: var(--is); }
svg { display: block; } rect { fill: var(--line); } circle { fill: var(--is); opacity: .75; }
nav details { margin: .4rem 0; }
.swatch { display: inline-block; width: .8em; height: .8em; margin-right: .4em; border-radius: 2px; }
"""


def write_report(outcomes: Sequence[Outcome], title: str, path: Path) -> None:
    ordered = sorted(outcomes, key=lambda outcome: outcome.doubt, reverse=True)
    page = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport"
  content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title><style>{_STYLE}</style></head><body>
<h1>{escape(title)}</h1>
{_summary(ordered)}
<p>Doubtful cases come first. Results are outlined in colour, and a reference in dashed white.
results.csv has every figure.</p>
{"".join(_section(number, outcome) for number, outcome in enumerate(ordered))}
<section><p>multispectral {__version__}. Research software, not a medical device.</p></section>
</body></html>
"""
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _summary(ordered: Sequence[Outcome]) -> str:
    parts = [f'<p class="lead">Summary of {len(ordered)} case{"s" * (len(ordered) != 1)}</p><nav>']
    for status, count in Counter(outcome.status for outcome in ordered).items():
        links = " ".join(
            f'<a href="#case-{number}">{escape(outcome.case.name)}</a>'
            for number, outcome in enumerate(ordered)
            if outcome.status == status
        )
        opened = " open" if count <= _LISTED_CASES else ""
        parts.append(
            f"<details{opened}><summary>{_badge(status, f'{count} {status}')}</summary>{links}</details>"
        )
    parts.append("</nav>")
    rows, last = [], None
    for spread in spreads(ordered):
        least, lower, median, upper, most = map(_number, spread.quartiles)
        figures = (str(len(spread.values)), median, _span(lower, upper), _span(least, most))
        rows.append(
            _cell(spread.segment if spread.segment != last else "", "th")
            + _cell(spread.figure)
            + "".join(_cell(text, number=True) for text in figures)
            + f"<td>{_dots(spread, ordered)}</td>"
        )
        last = spread.segment
    if rows:
        numbers = "".join(_cell(name, "th", True) for name in ("Cases", "Median", "Middle half", "Range"))
        parts.append(_table([_cell("", "th") * 2 + numbers + _cell("Each case", "th"), *rows]))
    return "\n".join(parts)


def _dots(spread: Spread, ordered: Sequence[Outcome]) -> str:
    """A dot for each case, which leads to it, over a band for the middle half."""
    least, lower, _, upper, most = spread.quartiles

    def place(value: float) -> float:
        return round(6 + 228 * ((value - least) / (most - least) if most > least else 0.5), 1)

    dots = "".join(
        f'<a href="#case-{number}"><circle class="{ordered[number].status}" cx="{place(value)}" cy="9" r="4">'
        f"<title>{escape(ordered[number].case.name)}: {_number(value)}</title></circle></a>"
        for number, value in reversed(spread.values.items())
    )
    band = f'<rect x="{place(lower)}" y="2" width="{place(upper) - place(lower):.1f}" height="14"/>'
    return f'<svg width="240" height="18">{band}{dots}</svg>'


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
        parts += _figure_tables(record, case.job)
    if not record.error:
        made = {"version": record.version} | record.arguments | record.settings | case.notes
        rows = (_cell(name, "th") + _cell(_text(value)) for name, value in made.items())
        parts.append(f"<details><summary>Inputs and settings</summary>{_table(rows)}</details>")
    return "\n".join(parts) + "</section>\n"


def _figure_tables(record: Record, job: str) -> Iterator[str]:
    """Several, each with the rows' names, where one would be wider than the page."""
    columns = [name for name in dict.fromkeys(chain(*record.figures)) if is_on_page(name, job)]
    names = [name for name in columns if name in ("Name", "Lesion")]
    rest = [name for name in columns if name not in names]
    colors = {segment.name: segment.color for segment in record.segments}
    is_text = {name for row in record.figures for name, value in row.items() if isinstance(value, str)}
    for start in range(0, len(rest), _MOST_COLUMNS):
        shown = names + rest[start : start + _MOST_COLUMNS]
        headings = "".join(_cell(name, "th", name not in is_text) for name in shown)
        yield _table([headings, *(_figure_row(row, shown, colors) for row in record.figures)])


def _figure_row(row: dict[str, Any], columns: Sequence[str], colors: Mapping[str, str | None]) -> str:
    cells = []
    for name in columns:
        value = row.get(name)
        if not isinstance(value, str):
            cells.append(_cell(_number(value), number=True))
        elif name == "Name" and (color := colors.get(value)):
            cells.append(
                f'<td><span class="swatch" style="background: {escape(color)}"></span>{escape(value)}</td>'
            )
        else:
            cells.append(_cell(value))
    return "".join(cells)


def _span(low: str, high: str) -> str:
    return "" if low == high else f"{low} to {high}"


def _number(value: float | None) -> str:
    """Three digits, as outlines are no surer than that."""
    if value is None:
        return "-"
    return f"{value:.0f}" if abs(value) >= 99.95 or isinstance(value, int) or not value else f"{value:#.3g}"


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
