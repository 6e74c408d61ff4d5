"""What is kept beside a result: what made it, its figures, and checksums of its files."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from ..io.atomic import drafts, whole_file

FORMAT = 3


class SegmentFigures(NamedTuple):
    """What a segment is judged by. A figure that the job does not have is None."""

    name: str
    label: int | None = None
    volume_ml: float | None = None
    reference_ml: float | None = None
    dice: float | None = None
    color: str | None = None


@dataclass(frozen=True)
class Record:
    """`files` maps paths within the record's folder to SHA-256 sums. An `error` is never stored.

    `figures` are the case's rows of the cohort's table. If they describe `segments`, the order is the same.
    """

    format: int = FORMAT
    version: str = __version__
    job: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    files: dict[str, str] = field(default_factory=dict)
    figures: list[dict[str, Any]] = field(default_factory=list)
    segments: list[SegmentFigures] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str = ""

    def untouched(self, folder: Path) -> set[Path]:
        """The files that are still as they were written, so that replacing them loses nobody's work."""
        paths = {folder / name: digest for name, digest in self.files.items() if ".." not in Path(name).parts}
        own = (path for path in paths if path.is_relative_to(folder) and path.is_file())
        return {path for path in own if checksum(path) == paths[path]}


def read_record(path: Path) -> Record | None:
    """None if there is none, or if the file is something else."""
    try:
        values = json.loads(path.read_text(encoding="utf-8"))
        values["segments"] = [SegmentFigures(**item) for item in values.get("segments", [])]
        return Record(**{item.name: values[item.name] for item in fields(Record) if item.name != "error"})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def write_record(path: Path, **values: Any) -> None:
    """Within `all_or_nothing`, after the files that it describes."""
    files = {
        target.relative_to(path.parent).as_posix(): checksum(draft) for target, draft in drafts().items()
    }
    record = Record(files=files, **values)
    stored = asdict(record) | {"segments": [segment._asdict() for segment in record.segments]}
    del stored["error"]
    with whole_file(path) as draft:
        draft.write_text(json.dumps(stored, indent=2, allow_nan=False), encoding="utf-8")


def checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
