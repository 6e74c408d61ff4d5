"""What `batch` knows of each command beyond its parser."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    """The outputs that each case writes and, if the main one holds labels, how a reference is paired."""

    outputs: tuple[str, ...]
    pairing: str | None = None


JOBS = {
    "cluster": Job(("-o", "clusters.seg.nrrd"), "overlap"),
    "classify": Job(("-o", "labels.seg.nrrd"), "labels"),
    "detect": Job(("-o", "lesion.seg.nrrd"), "merged"),
    "margin": Job(("-o", "margin.seg.nrrd"), "merged"),
    "features": Job(("-o", "features")),
    "register": Job(("-o", "transform.tfm", "--resampled", "resampled.nrrd")),
    "rtstruct": Job(("-o", "structures.dcm")),
    "compare": Job(()),
}
