"""The paths that a command reads and writes, and which of them it may replace."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..base.errors import InputError
from .paths import existing, format_of, output_format, source_files

OutputKind = Literal["volume", "file", "folder"]


@dataclass(frozen=True)
class _TypedPath(os.PathLike[str]):
    """Messages show it as it was typed."""

    path: str

    def __fspath__(self) -> str:
        return os.path.expanduser(self.path)

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class Input(_TypedPath):
    """`PATH` or `PATH#CHOICE`, and the name that stood before `=`. Use the class as an argparse type."""

    name: str = ""


@dataclass(frozen=True)
class Output(_TypedPath):
    """A volume is a file in an image format. A file must end in one of `extensions`, if there are any."""

    kind: OutputKind
    extensions: tuple[str, ...] = ()


class Guard:
    """An existing file is replaced only with `force`, or if it is `replaceable`; an input never is."""

    def __init__(self, inputs: Iterable[Input], force: bool, replaceable: Collection[Path] = ()) -> None:
        self._inputs = [existing(item)[0] for item in inputs]
        self._force, self.replaceable = force, replaceable

    def check_outputs(self, outputs: Iterable[Output]) -> None:
        """What can be known before the work starts."""
        seen = set()
        for output in outputs:
            if not output.path:
                raise InputError("the name of an output is empty.")
            path = Path(output)
            if os.path.realpath(path) in seen:
                raise InputError(f"{output} is named for two outputs.")
            seen.add(os.path.realpath(path))
            if output.kind == "folder":
                if path.exists() and not path.is_dir():
                    raise InputError(f"{output} is a file, but this output is a folder.")
                continue
            self.check_file(path)
            if output.kind == "volume":
                output_format(path)
            elif output.extensions and not path.name.lower().endswith(output.extensions):
                raise InputError(f"{output}: the name must end in {' or '.join(output.extensions)}.")
            elif format_of(path):
                raise InputError(f"{output}: this output is not an image file. Give it another extension.")

    def is_input(self, path: Path) -> bool:
        return any(_belongs_to(path, source) for source in self._inputs)

    def check_file(self, path: Path) -> None:
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist.")
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"{path}: the folder {path.parent} may not be written to.")
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"{path} is a folder or device, but this output is a file.")
        if self.is_input(path):
            raise InputError(f"{path} is an input, and inputs are never replaced. Choose another name.")
        if not self._force and path not in self.replaceable:
            raise InputError(f"{path} exists. Add --force to replace it.")


def _belongs_to(path: Path, source: Path) -> bool:
    if path.samefile(source):
        return True
    if format_of(source):
        return any(map(path.samefile, source_files(source)))  # the voxels of a detached header
    if format_of(path) or not any(map(path.samefile, source_files(source))):
        return False
    from .dicom.slices import read_slices

    return bool(read_slices(path))  # a structure set may lie beside its series
