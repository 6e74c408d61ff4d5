"""From the rows of a sheet to the command's values for each case."""

import os
import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..base.errors import InputError
from ..io.guard import Input, Output
from ..io.paths import file_name, format_of, split_choice
from ..io.spreadsheet import Row, read_sheet
from .columns import Column, column_of, value_of, with_paths
from .jobs import JOBS, Job
from .places import located, system_name, without_folders
from .session import values_of

_LEFT_OUT = "-"


@dataclass(frozen=True)
class Case:
    """Every path is absolute. A row that cannot run has a `problem` and no `arguments`."""

    name: str
    job: str
    folder: Path
    sheet: Path
    notes: dict[str, str] = field(default_factory=dict)
    arguments: Namespace | None = None
    reference: Input | None = None
    backdrop: Input | None = None
    problem: str = ""

    def to_share(self, text: str) -> str:
        """The text without absolute paths."""
        files = map(os.fspath, values_of(Input, [self.arguments, self.reference, self.backdrop]))
        return without_folders(text, [self.sheet.parent, self.folder.parent], files)


def read_cases(sheet: Path, job: Job, folder: Path) -> list[Case]:
    headings, rows = read_sheet(sheet, lambda heading: column_of(heading, job.parameters).kind != "note")
    columns = _with_one_case_column([column_of(heading, job.parameters) for heading in headings])
    base = sheet.absolute().parent
    _check_notes(columns, rows, sheet, job.name)
    cases = []
    for row in rows:
        cells = [(column, cell) for column, cell in zip(columns, row.cells, strict=False)]
        first = {column.kind: cell for column, cell in reversed(cells) if cell not in ("", _LEFT_OUT)}
        name = first.get("case", f"row {row.number}")
        case = Case(
            name=name,
            job=job.name,
            folder=folder.absolute() / system_name(file_name(name) or f"row_{row.number}"),
            sheet=sheet.absolute(),
            notes={
                column.heading: cell for column, cell in cells if column.kind == "note" and column.heading
            },
            reference=Input(located(first["reference"], base)) if "reference" in first else None,
            backdrop=Input(located(first["backdrop"], base)) if "backdrop" in first else None,
        )
        try:
            if any(row.cells[len(columns) :]):
                raise InputError("the row has more cells than there are headings. Is a comma not in quotes?")
            cases.append(replace(case, arguments=_arguments(job, cells, base, case.folder)))
        except InputError as error:
            cases.append(replace(case, problem=str(error)))
    if not any(case.arguments for case in cases):
        unknown = (
            f" Headings that {job.name} does not know: {', '.join(cases[0].notes)}." if cases[0].notes else ""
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
            is_folder = os.path.isdir(path) and re.match(r"[^#].*[/\\]|[/\\].", cell)  # but not Excel's #N/A
            if format_of(path) or is_folder:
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


def _arguments(job: Job, cells: Sequence[tuple[Column, str]], base: Path, folder: Path) -> Namespace:
    """The shared values, with those of a row's cells over them, and the job's outputs in `folder`."""
    values, outputs = dict(vars(job.shared)), JOBS[job.name].names
    for parameter in job.parameters:
        name, shared = parameter.name, values.get(parameter.name)
        if parameter.listed and not parameter.is_option:
            values.setdefault(name, [])  # as `measure` without images
        own = [
            (column, cell) for column, cell in cells if column.parameter is parameter and cell != _LEFT_OUT
        ]
        # With fewer images than the others, a case's figures would look comparable and not be.
        if name == "images" and (empty := [column.heading for column, cell in own if not cell]):
            raise InputError(f"the cell of {empty[0]} is empty. Type {_LEFT_OUT} there to run without it.")
        if filled := [(column, cell) for column, cell in own if cell]:
            value = value_of(parameter, filled, base)
            values[name] = [*shared, *value] if parameter.listed and shared else value
        elif shared is None and name in outputs:
            values[name] = parameter.read(outputs[name])
        elif parameter.required and shared in (None, []):
            raise InputError(f"{parameter.title} is missing. See multispectral {job.name} --help.")
    alternatives = {item.title: values[item.name] for item in job.parameters if item.alternative}
    if alternatives and sum(map(bool, alternatives.values())) != 1:
        raise InputError(f"give either {' or '.join(alternatives)}.")
    return Namespace(**{name: with_paths(value, partial(_placed, folder)) for name, value in values.items()})


def _placed(folder: Path, file: Input | Output) -> Input | Output:
    """An input's absolute path, or an output's in the case's folder."""
    if isinstance(file, Input):
        return replace(file, path=os.path.join(os.getcwd(), file))
    if Path(file).name != file.path.rstrip("/") or file.path.startswith("."):
        raise InputError(f"{file}: give only a name, since each case writes to a folder of its own.")
    return replace(file, path=str(folder / system_name(file.path)))
