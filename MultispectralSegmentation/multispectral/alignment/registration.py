"""Rigid alignment that refuses a result which it cannot trust."""

from dataclasses import dataclass

import numpy as np

from .. import anatomy
from ..base.checkpoints import cancellable
from ..base.errors import InputError
from ..base.progress import Progress, silent
from ..base.threads import one_blas_thread
from ..image.identity import one_patient
from ..image.resampling import checked_matrix, moved
from ..image.volume import Volume
from .poses import degrees
from .search import Search
from .subject import Subject

# More than a head can lie differently in two scanners.
_NOTABLE_DEGREES = 45


@dataclass(frozen=True, eq=False)
class Registration:
    """`matrix` (4x4) takes RAS points of the moving image to the fixed one, as a Slicer transform does.

    `shift_mm` is how far the middle of the moving image travels. `agreement` is the share of the anatomy
    that would not rather lie a few millimetres away.
    """

    matrix: np.ndarray
    rotation_degrees: float
    shift_mm: float
    warnings: list[str]
    agreement: float = 1.0


class DoubtfulAlignment(InputError):
    """What `keep_doubtful` overrules. `reason` is the message without that advice."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason} To get the best fit all the same, and check it by eye, use --keep-doubtful."


@cancellable
@one_blas_thread()
def register(
    moving: Volume,
    fixed: Volume,
    *,
    initial: np.ndarray | None = None,
    same_patient: bool = False,
    keep_doubtful: bool = False,
    progress: Progress = silent,
) -> Registration:
    """Find the rigid motion that aligns `moving` with `fixed`. The same input gives the same matrix.

    Every shift and orientation is tried, unless a search from the `initial` matrix leaves no doubt. The
    result includes `initial`. With `keep_doubtful`, a fit that cannot be trusted comes with a warning.
    """
    progress(0, "Aligning")
    one_patient([moving, fixed], same_patient)
    start = np.eye(4) if initial is None else checked_matrix(initial)
    search = Search(Subject(moved(moving, start)), Subject(fixed), progress)
    if initial is not None and not search.overlaps():
        raise InputError(f"{moving} and {fixed} overlap too little to be aligned from the given transform.")
    nearby = None if initial is None else search.nearby()
    fit = nearby if nearby and (nearby.is_plain or keep_doubtful) else search.anywhere()
    warnings = []
    if fit.doubt and not keep_doubtful:
        # The search and the headers are two witnesses. Two patients' heads in one atlas would deceive both.
        if fit.is_idle and initial is None and not (anatomy.is_head(moving) or anatomy.is_head(fixed)):
            note = (
                f"{moving} stays where it lies on {fixed}. The best rigid fit is {fit.distance_mm:.1f} mm "
                "away, and hardly better."
            )
            progress(1, "Aligning")
            return Registration(np.eye(4), 0.0, 0.0, [note], fit.agreement)
        raise DoubtfulAlignment(
            f"{moving} could not be aligned with {fixed}: {fit.doubt}. Do both show the same rigid part of "
            "one patient?"
        )
    if fit.doubt:
        warnings.append(f"The alignment of {moving} is doubtful: {fit.doubt}. Check it by eye.")
    elif (turn := degrees(fit.matrix)) > _NOTABLE_DEGREES:
        warnings.append(f"{moving} was turned by {turn:.0f} degrees, so a header may have the wrong axes.")
    matrix = fit.matrix @ start
    middle = np.append(moving.grid.corners().mean(axis=0), 1)
    progress(1, "Aligning")
    return Registration(
        matrix, degrees(matrix), float(np.linalg.norm(matrix @ middle - middle)), warnings, fit.agreement
    )
