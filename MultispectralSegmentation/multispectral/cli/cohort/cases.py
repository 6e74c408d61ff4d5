"""From the rows of a sheet to the parsed command line of each case."""

import os
import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...io.guard import Input, Output
from ...io.paths import file_name, format_of, split_choice
from ..parser import Parser, command_parser
from .columns import Column, column_of, located, words_of
from .jobs import JOBS
from .sheet import Row, read_sheet

_LEFT_OUT = "-"


@dataclass(frozen=True)
class Case:
    """Every path is absolute. A row that makes no command line has a `problem` and no `arguments`."""

    name: str
    job: str
    folder: Path
    notes: dict[str, str] = field(default_factory=dict)
    arguments: Namespace | None = None
    reference: Input | None = None
    backdrop: Input | None = None
    problem: str = ""


def read_cases(sheet: Path, job: str, shared_words: Sequence[str], folder: Path) -> list[Case]:
    """`shared_words` are options for every case. A cell overrides them."""
    parser = command_parser(job)
    headings, rows = read_sheet(sheet, lambda heading: column_of(heading, parser).kind != "note")
    columns = _with_one_case_column([column_of(heading, parser) for heading in headings])
    base = sheet.absolute().parent
    _check_notes(columns, rows, sheet, job)
    cases = []
    for row in rows:
        cells = [(column, cell) for column, cell in zip(columns, row.cells, strict=False)]
        first = {column.kind: cell for column, cell in reversed(cells) if cell not in ("", _LEFT_OUT)}
        name = first.get("case", f"row {row.number}")
        case = Case(
            name=name,
            job=job,
            folder=folder.absolute() / (file_name(name) or f"row_{row.number}"),
            notes={
                column.heading: cell for column, cell in cells if column.kind == "note" and column.heading
            },
            reference=Input(located(first["reference"], base)) if "reference" in first else None,
            backdrop=Input(located(first["backdrop"], base)) if "backdrop" in first else None,
        )
        try:
            if any(row.cells[len(columns) :]):
                raise InputError("the row has more cells than there are headings. Is a comma not in quotes?")
            words = [*JOBS[job].outputs, *shared_words, *_words(cells, parser, base)]
            cases.append(replace(case, arguments=_placed(parser.parse(words), case.folder)))
        except InputError as error:
            cases.append(replace(case, problem=str(error)))
    if not any(case.arguments for case in cases):
        unknown = (
            f" Headings that {job} does not know: {', '.join(cases[0].notes)}." if cases[0].notes else ""
        )
        raise InputError(f"{sheet}: no case can run. Row {rows[0].number}: {cases[0].problem}{unknown}")
    _check_folders(cases, rows, sheet)
    return cases


def _with_one_case_column(columns: list[Column]) -> list[Column]:
    """Of "id" and "patient name", the first names the case and the other is a note."""
    later = [index for index, column in enumerate(columns) if column.kind == "case"][1:]
    return [
        replace(column, kind="note") if index in later else column for index, column in enumerate(columns)
    ]


def _check_notes(columns: Sequence[Column], rows: Sequence[Row], sheet: Path, job: str) -> None:
    """A misspelt "mask" must not be passed over, nor a column of true labels taken for an image."""
    for index, column in enumerate(columns):
        if column.kind != "note" or column.heading.casefold().startswith(("note", "comment")):
            continue
        for cell in (row.cells[index] for row in rows if row.cells[index]):
            path = split_choice(located(cell, sheet.parent))[0]
            if format_of(path) or (os.path.isdir(path) and re.search(r"[/\\]", cell)):
                raise InputError(
                    f"{sheet}: the column {column.heading!r} holds files, but --job {job} does not know that "
                    f"heading. Choose another job, or call it by a role, by one of the job's options, "
                    f"'image {column.heading}', 'reference', or 'note {column.heading}' to pass over it."
                )


def _check_folders(cases: Sequence[Case], rows: Sequence[Row], sheet: Path) -> None:
    seen: dict[str, int] = {}
    for case, row in zip(cases, rows, strict=True):
        if (earlier := seen.setdefault(case.folder.name.casefold(), row.number)) != row.number:
            raise InputError(
                f"{sheet}: rows {earlier} and {row.number} would share the folder {case.folder.name}. "
                "Give each case its own name."
            )


def _words(cells: Sequence[tuple[Column, str]], parser: Parser, base: Path) -> list[str]:
    words = []
    for action in parser.arguments:
        own = [(column, cell) for column, cell in cells if column.action is action and cell != _LEFT_OUT]
        # With fewer images than the others, a case's figures would look comparable and not be.
        if action.dest == "images" and (empty := [column.heading for column, cell in own if not cell]):
            raise InputError(f"the cell of {empty[0]} is empty. Type {_LEFT_OUT} there to run without it.")
        if filled := [(column, cell) for column, cell in own if cell]:
            words += words_of(action, filled, base)
    return words


def _placed(parsed: Any, folder: Path) -> Any:
    """The arguments with absolute inputs, and with their outputs in the case's folder."""
    if isinstance(parsed, Namespace):
        return Namespace(**{name: _placed(value, folder) for name, value in vars(parsed).items()})
    if isinstance(parsed, list | tuple):
        return type(parsed)(_placed(item, folder) for item in parsed)
    if isinstance(parsed, Input):
        return replace(parsed, path=os.path.join(os.getcwd(), parsed))
    if isinstance(parsed, Output):
        if Path(parsed).name != parsed.path.rstrip("/") or parsed.path.startswith("."):
            raise InputError(f"{parsed}: give only a name, since each case writes to a folder of its own.")
        return replace(parsed, path=str(folder / parsed.path))
    return parsed
