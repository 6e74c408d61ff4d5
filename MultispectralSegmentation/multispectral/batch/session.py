"""One run of one command: what it reads, writes and reports. `batch` runs each case through here too."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..base.errors import InputError
from ..base.limits import check_channels
from ..base.progress import Progress, silent
from ..base.tables import Table
from ..base.threads import MAX_THREADS, awaited
from ..io.atomic import all_or_nothing
from ..io.guard import Guard, Input, Output
from ..io.notes import collected_notes
from ..io.paths import takes_grid_of_image
from ..settings.base import Settings

if TYPE_CHECKING:
    from ..image.grid import Grid
    from ..image.segmentation import Segmentation
    from ..image.structures import Structure
    from ..image.volume import Volume

AnySettings = TypeVar("AnySettings", bound=Settings)
Kind = TypeVar("Kind")

_IMAGES = "Images"


@dataclass
class Session:
    """Commands print nothing themselves: the report is shown once every file is in place.

    A cohort's report shows `main_table`, the first that was reported, the `labels` that were measured or
    compared with a `reference`, and the `structures` that were exported, with the `exported_ml` of each. A
    run is `in_cohort` if nobody looks at its result before the next job takes it.
    """

    arguments: Namespace
    guard: Guard
    progress: Progress = silent
    images: list[Volume] = field(default_factory=list)
    used_settings: dict[str, Any] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    main_table: Table | None = None
    labels: Segmentation | None = None
    reference: Segmentation | None = None
    structures: list[Structure] = field(default_factory=list)
    exported_ml: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    status: int = 0
    in_cohort: bool = False
    readers: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(MAX_THREADS))
    _images_ahead: dict[Input, Future[Volume]] = field(default_factory=dict)

    def settings(self, settings: type[AnySettings], **further: Any) -> AnySettings:
        """The settings that `add_settings` took. `further` gives the fields that are not declared options."""
        given = {name: getattr(self.arguments, name) for name in settings.options()}
        made = settings(**{name: value for name, value in given.items() if value is not None}, **further)
        self.used_settings |= made.to_dict()
        return made

    def read_ahead(
        self, read: Callable[..., Kind], source: Input, like: Input | None = None, **options: Any
    ) -> Future[Kind]:
        """Start on `read(source)`, so that a command's inputs are read side by side.

        `like` is the image whose grid contours and pictures take. Only they wait for it.
        """
        image = self._image_ahead(like) if like and takes_grid_of_image(source) else None

        def work() -> Kind:
            return read(source, **options | ({"like": image.result()} if image else {}))

        return self.readers.submit(copy_context().run, work)

    def _image_ahead(self, source: Input) -> Future[Volume]:
        from ..io import read_volume

        if source not in self._images_ahead:
            self._images_ahead[source] = self.read_ahead(read_volume, source, name=source.name)
        return self._images_ahead[source]

    def _meanwhile(self) -> None:
        self.progress(0, "Reading")

    def read_images(self, inputs: Sequence[Input], *, result_grid: int = 0) -> list[Volume]:
        """Read on threads, report the roles, and check that the outputs can hold that image's grid."""
        check_channels(len(inputs))
        self.images = [awaited(future, self._meanwhile) for future in list(map(self._image_ahead, inputs))]
        self.check_grid(self.images[result_grid].grid)
        rows = [
            (str(item), image.role or "-", _by(image.grid.shape), _by(image.grid.spacing))
            for item, image in zip(inputs, self.images, strict=True)
        ]
        self.tables.append(Table(_IMAGES, ("File", "Role", "Size", "Spacing (mm)"), rows))
        return self.images

    def report_roles(self, roles: Sequence[str | None]) -> None:
        """Put the roles that the job went by into the table of images."""
        number, table = next(found for found in enumerate(self.tables) if found[1].title == _IMAGES)
        rows = [(row[0], role or "-", *row[2:]) for row, role in zip(table.rows, roles, strict=True)]
        self.tables[number] = replace(table, rows=rows)

    def check_grid(self, grid: Grid) -> None:
        """Refuse, before the work, an output format that cannot hold this grid."""
        from ..io.writing import storable_grid

        for output in values_of(Output, self.arguments):
            if output.kind == "volume":
                storable_grid(grid, Path(output))

    def report(self, tables: Iterable[Table] = (), warnings: Iterable[str] = ()) -> None:
        for table in tables:
            self.tables.append(table)
            self.main_table = self.main_table or table
        self.warnings += warnings

    def say(self, line: str) -> None:
        """A line for standard output, shown after the tables."""
        self.lines.append(line)


def run_command(
    arguments: Namespace, progress: Progress = silent, replaceable: Collection[Path] = ()
) -> Session:
    """Check the paths, then run. The files written appear together, or none does."""
    inputs, outputs = list(values_of(Input, arguments)), list(values_of(Output, arguments))
    session = Session(arguments, Guard(inputs, arguments.force, replaceable), progress)
    try:
        with new_folders(Path(output) for output in outputs if output.kind == "folder"):
            session.guard.check_outputs(outputs)
            with all_or_nothing(session.guard.check_file), collected_notes(session.warnings):
                arguments.run(arguments, session)
    except MemoryError as error:
        names = ", ".join(map(str, inputs))
        raise InputError(f"there is not enough memory for {names}. Crop or mask the images.") from error
    finally:
        session.readers.shutdown(cancel_futures=True)
    return session


@contextmanager
def new_folders(paths: Iterable[Path]) -> Iterator[None]:
    """Make these folders, and afterwards remove the new ones that stayed empty."""
    made: list[Path] = []
    try:
        for path in paths:
            if missing := [folder for folder in (path, *path.parents) if not folder.exists()]:
                made = missing + made
                path.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


def _by(values: Iterable[float]) -> str:
    """Array order reversed, since users count i, j, k."""
    return " x ".join(f"{value:.4g}" for value in reversed(list(values)))


def values_of(kind: type[Kind], parsed: object) -> Iterator[Kind]:
    """Every value of this type among the parsed arguments, however deep in lists or tuples."""
    if isinstance(parsed, kind):
        yield parsed
    elif isinstance(parsed, Namespace | list | tuple):
        for item in vars(parsed).values() if isinstance(parsed, Namespace) else parsed:
            yield from values_of(kind, item)
