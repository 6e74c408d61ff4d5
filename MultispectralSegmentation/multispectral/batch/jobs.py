"""What `batch` knows of a command: its parameters, and what it writes for each case."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Outputs(NamedTuple):
    """Each case's files by parameter and, if the main one holds labels, how a reference is paired.

    The report's page shows `tissues` whole, and without their diameters.
    """

    names: Mapping[str, str]
    pairing: str | None = None
    tissues: bool = False


JOBS = {
    "cluster": Outputs({"output": "clusters.seg.nrrd"}, "overlap", tissues=True),
    "classify": Outputs({"output": "labels.seg.nrrd"}, "labels"),
    "detect": Outputs({"output": "lesion.seg.nrrd"}, "merged"),
    "margin": Outputs({"output": "margin.seg.nrrd"}, "merged"),
    "anatomy": Outputs({"output": "anatomy.seg.nrrd"}, "labels", tissues=True),
    "targets": Outputs({"output": "targets.seg.nrrd"}, "labels"),
    "features": Outputs({"output": "features"}),
    "register": Outputs({"output": "transform.tfm", "resampled": "resampled.nrrd"}),
    "rtstruct": Outputs({"output": "structures.dcm"}),
    "compare": Outputs({}),
    "measure": Outputs({}),
}


@dataclass(frozen=True)
class Parameter:
    """One value of a command, which users know as `title`: `--seed`, or `IMAGE`.

    `read` makes it from text, or raises `InputError`. It is made of `count` words: 0 for a flag, and 3 for a
    point. A `listed` one holds a list of such values. Exactly one of a command's `alternative`s is given.
    """

    name: str
    title: str
    read: Callable[[str], Any]
    count: int = 1
    listed: bool = False
    required: bool = False
    alternative: bool = False

    @property
    def is_option(self) -> bool:
        return self.title.startswith("-")


@dataclass(frozen=True)
class Job:
    """`shared` has the command's `run` function and its values for every case, which cells override."""

    name: str
    parameters: Sequence[Parameter]
    shared: Namespace
