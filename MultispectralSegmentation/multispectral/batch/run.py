"""Running one case. Every executor calls `run_case`."""

import gc
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import __version__
from ..base.errors import Cancelled, InputError
from ..base.progress import Progress, silent
from ..io.atomic import DRAFT_PREFIX
from ..io.guard import Input, Output
from ..io.paths import existing, source_files
from .cases import Case
from .columns import with_paths
from .places import readable
from .records import FORMAT, Record, checksum, fingerprint, read_record, write_record
from .session import Session, new_folders, run_command

_NOT_SETTINGS = {"run", "force", "writes"}


def run_case(case: Case, progress: Progress = silent) -> tuple[Record, bool]:
    """The case's record, and whether it was up to date already. A failure is a record with an error."""
    if case.arguments is None:
        return Record(error=case.problem), False
    try:
        with new_folders([case.folder]):
            return _run(case, case.arguments, progress)
    except (InputError, OSError) as error:
        return Record(error=str(error)), False
    except Cancelled:
        raise
    except Exception as error:  # a fault that one scan brings out must not end the cohort
        return Record(error=f"unexpected {type(error).__name__}: {error}"), False
    finally:
        gc.collect()  # a figure's cycles would keep the case's images, and our processes seldom collect


def finished_record(case: Case) -> Record | None:
    """For a case whose worker was lost: its record, if it had finished."""
    with suppress(InputError, OSError):
        if case.arguments and (earlier := read_record(_record_path(case))):
            is_current = earlier.fingerprint == _fingerprint(_given(case, case.arguments))
            return _as_it_stands(earlier, case, earlier.untouched(case.folder)) if is_current else None
    return None


def _record_path(case: Case) -> Path:
    return case.folder / f"{case.job}.json"


def _given(case: Case, arguments: Namespace) -> dict[str, Any]:
    given = {name: value for name, value in vars(arguments).items() if name not in _NOT_SETTINGS}
    return given | {"truth": case.reference, "backdrop": case.backdrop}


def _fingerprint(given: dict[str, Any]) -> str:
    identities = {name: with_paths(value, _identity) for name, value in given.items()}
    return fingerprint(identities | {"version": [__version__, FORMAT]})


def _as_it_stands(record: Record, case: Case, untouched: set[Path]) -> Record | None:
    """With a warning for each file that was edited since. None if one is missing."""
    changed = [name for name in record.files if case.folder / name not in untouched]
    if not all((case.folder / name).exists() for name in changed):
        return None
    edits = [f"{name} was changed later; these figures are from before." for name in changed]
    return replace(record, warnings=record.warnings + edits)


def _run(case: Case, arguments: Namespace, progress: Progress) -> tuple[Record, bool]:
    path, given = _record_path(case), _given(case, arguments)
    current, earlier = _fingerprint(given), read_record(path)
    untouched = earlier.untouched(case.folder) if earlier else set()
    if earlier and earlier.fingerprint == current and (kept := _as_it_stands(earlier, case, untouched)):
        return kept, True

    def run_and_record(_: Namespace, session: Session) -> None:
        from .review import Review

        session.in_cohort = True
        review = Review(case, session)
        arguments.run(arguments, session)
        figures, segments = review.finish()
        write_record(
            path,
            job=case.job,
            settings=session.used_settings,
            arguments={
                name: with_paths(value, lambda file: case.to_share(_as_typed(file)))
                for name, value in given.items()
                if value not in (None, [])
            },
            fingerprint=current,
            figures=figures,
            segments=segments,
            warnings=list(map(case.to_share, session.warnings)),
        )
        progress(1, "Saving")  # the last chance to stop before the files appear

    for leftover in case.folder.rglob(f"{DRAFT_PREFIX}*"):  # of a run that was killed
        leftover.unlink()
    recorded = Namespace(**vars(arguments) | given | {"run": run_and_record})
    session = run_command(recorded, progress, untouched | {path} if earlier else ())
    record = read_record(path) or Record(error=f"{path} could not be read back.")
    for stale in untouched - {case.folder / name for name in record.files}:
        if not session.guard.is_input(stale):
            stale.unlink()
    return record, False


def _as_typed(file: Input | Output) -> str:
    return f"{file.name}={file}" if isinstance(file, Input) and file.name else str(file)


def _identity(file: Input | Output) -> Any:
    """Files count by name and content, so a cohort that was moved or copied is still up to date."""
    if isinstance(file, Output):
        return Path(file).name
    path, choice = existing(file)
    return [file.name, readable(path.name), choice, [checksum(source) for source in source_files(path)]]
