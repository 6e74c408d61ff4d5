"""The phantom's head: how much of each voxel each tissue fills.

Every shape is a depth in millimetres, positive inside, so the same head can be sampled at any spacing.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from ..image.grid import Grid

Point = tuple[float, float, float]


class Tissue(IntEnum):
    """The labels of a phantom's truth."""

    CSF = 1
    GREY_MATTER = 2
    WHITE_MATTER = 3
    OEDEMA = 4
    ENHANCING_TUMOUR = 5
    NECROSIS = 6
    CYST = 7
    SKULL = 8
    SCALP = 9
    PENUMBRA = 10
    INFARCT = 11


CORE = (Tissue.ENHANCING_TUMOUR, Tissue.NECROSIS)
WHOLE = (Tissue.OEDEMA, *CORE)
_BRAIN_MATTER = (Tissue.GREY_MATTER, Tissue.WHITE_MATTER)

TUMOUR_CENTRE = (32.0, 18.0, 18.0)
INFARCT_CENTRE = (-42.0, 4.0, 10.0)
_CYST_CENTRE = (-30.0, -44.0, 18.0)
_FIELD_OF_VIEW_MM = np.array([156.0, 210.0, 174.0])
# Within a longer step a boundary is far from flat, so such voxels are sampled in several parts.
_LONGEST_STEP_MM = 3.0
_CORTEX_MM = 3.4


class Space:
    """The voxel centres of an axial grid around the origin, and shapes on them."""

    def __init__(self, shape: ArrayLike, spacing: np.ndarray) -> None:
        sides = np.asarray(shape)
        matrix = np.diag([-spacing[2], -spacing[1], spacing[0], 1])
        matrix[:3, 3] = -matrix[:3, :3] @ (sides[::-1] - 1) / 2
        self.grid = Grid(tuple(sides), matrix)
        lines = [matrix[axis, 3] + matrix[axis, axis] * np.arange(sides[2 - axis]) for axis in range(3)]
        self.s, self.a, self.r = np.ix_(*(line.astype(np.float32) for line in lines[::-1]))

    @classmethod
    def around_head(cls, spacing: np.ndarray) -> Space:
        return cls(np.ceil(_FIELD_OF_VIEW_MM / spacing).astype(int), spacing)

    def ellipsoid(self, centre: Point, radii: Point) -> np.ndarray:
        return _ellipsoid(self.r - centre[0], self.a - centre[1], self.s - centre[2], radii)

    def waves(self, wavelength: float, seed: int) -> np.ndarray:
        """A smooth random pattern of deviation 1: plane waves in many directions."""
        count = 24
        random = np.random.default_rng(seed)
        vectors = random.normal(size=(3, count))
        vectors *= 2 * np.pi / wavelength / np.linalg.norm(vectors, axis=0)
        along_s, along_a, along_r = (
            np.exp(1j * axis[..., None] * vector).astype(np.complex64)
            for axis, vector in zip((self.s, self.a, self.r), vectors, strict=True)
        )
        amplitudes = np.exp(2j * np.pi * random.random(count)) * np.sqrt(2 / count)
        return ((along_s * along_a * amplitudes.astype(np.complex64))[:, :, 0] @ along_r[0, 0].T).real


def tissue_shares(space: Space, lesion: str | None) -> dict[Tissue, np.ndarray]:
    """Each tissue's share of each voxel; the rest is air. `lesion` is "tumor", "stroke" or None."""
    parts = np.ceil(space.grid.spacing / _LONGEST_STEP_MM - 1e-6).astype(int)
    fine = Space(parts * space.grid.shape, space.grid.spacing / parts)
    shares = _healthy_head(fine)
    if lesion == "tumor":
        _add_tumour(fine, shares)
    if lesion == "stroke":
        _add_stroke(fine, shares)
    blocks = np.column_stack([space.grid.shape, parts]).ravel()
    return {tissue: share.reshape(blocks).mean(axis=(1, 3, 5)) for tissue, share in sorted(shares.items())}


def falx(space: Space) -> np.ndarray:
    """A sheet without holes between the hemispheres, which ends above the corpus callosum."""
    sheet = np.abs(_from_midline(space)) <= max(1.0, 0.75 * space.grid.spacing[2])
    return sheet & (_cranium(space) > -2) & (_between_hemispheres(space) < -3)


def _healthy_head(space: Space) -> dict[Tissue, np.ndarray]:
    cranium = _cranium(space)
    pia = _pia(space, cranium)
    side = np.abs(_from_midline(space))
    thalami = _ellipsoid(side - 11, space.a + 14, space.s + 5, (9, 15, 10))
    putamina = _ellipsoid(side - 25 + 0.25 * (space.a - 6), space.a - 6, space.s + 7, (5.5, 17, 11))
    shares: dict[Tissue, np.ndarray] = {}
    for tissue, depth in (
        (Tissue.SCALP, cranium + 11.5),
        (Tissue.SKULL, cranium + 6),
        (Tissue.CSF, cranium),
        (Tissue.GREY_MATTER, pia),
        (Tissue.WHITE_MATTER, np.minimum(pia - _CORTEX_MM, -np.maximum(thalami, putamina))),
        (Tissue.CSF, _ventricles(space)),
    ):
        _cover(shares, tissue, _filled(depth))
    return shares


def _add_tumour(space: Space, shares: dict[Tissue, np.ndarray]) -> None:
    r, a, s = TUMOUR_CENTRE
    lobes, ragged = space.waves(34, seed=3), space.waves(17, seed=4)
    core = space.ellipsoid(TUMOUR_CENTRE, (17, 20, 17)) + 1.3 * lobes
    oedema = space.ellipsoid((r, a - 6, s), (24, 35, 25)) + 1.5 * lobes + 1.1 * ragged
    _cover(shares, Tissue.OEDEMA, _filled(np.maximum(oedema, core + 2)), _BRAIN_MATTER)
    _cover(shares, Tissue.ENHANCING_TUMOUR, _filled(core))
    _cover(shares, Tissue.NECROSIS, _filled(core - 6.5 + 0.7 * ragged))
    _cover(shares, Tissue.CYST, _filled(space.ellipsoid(_CYST_CENTRE, (12, 14, 12)) + 0.3 * lobes))


def _add_stroke(space: Space, shares: dict[Tissue, np.ndarray]) -> None:
    r, a, s = INFARCT_CENTRE
    ragged = 1.5 * space.waves(28, seed=5)
    penumbra = space.ellipsoid((r - 5, a - 6, s), (27, 42, 30)) + ragged
    infarct = space.ellipsoid(INFARCT_CENTRE, (15, 22, 17)) + ragged
    _cover(shares, Tissue.PENUMBRA, _filled(penumbra), _BRAIN_MATTER)
    _cover(shares, Tissue.INFARCT, _filled(infarct), (*_BRAIN_MATTER, Tissue.PENUMBRA))


def _cover(
    shares: dict[Tissue, np.ndarray], tissue: Tissue, filled: np.ndarray, only: tuple[Tissue, ...] = ()
) -> None:
    """Lay `tissue` over what is there already, or over `only` some of it."""
    gained = filled * sum(shares[other] for other in only) if only else filled
    left = 1 - filled
    for other in only or shares:
        shares[other] *= left
    shares[tissue] = shares.get(tissue, 0) + gained


def _cranium(space: Space) -> np.ndarray:
    """The inside of the skull: narrower at the forehead, flatter below, and a little skewed."""
    r = (space.r - 0.03 * space.a) * (1 + 0.0011 * space.a)
    s = space.s + 5 - 0.05 * space.a
    return _ellipsoid(r, space.a, np.where(s < 0, 1.2 * s, s), (68, 86, 64))


def _from_midline(space: Space) -> np.ndarray:
    return space.r - 0.03 * space.a


def _between_hemispheres(space: Space) -> np.ndarray:
    """The outline, seen from the side, of what joins the hemispheres."""
    return _ellipsoid(np.zeros_like(space.r), space.a + 2, np.maximum(space.s, 0), (40, 40, 26))


def _pia(space: Space, cranium: np.ndarray) -> np.ndarray:
    """The brain's surface. Sulci are the sheets on which a wave pattern is zero."""
    fissure = np.hypot(_from_midline(space), np.maximum(_between_hemispheres(space), 0)) - 1.8
    surface = np.minimum(cranium - 2.4, fissure)
    wavelength = 36
    to_sheet = space.waves(wavelength, seed=1) * (wavelength / 2 / np.pi)
    below_sulci = np.maximum(np.minimum(cranium - 15, fissure - 6) + 2.5 * space.waves(50, seed=2), 0)
    sulci = np.hypot(to_sheet, below_sulci) - 0.9
    # A smooth minimum rounds the crowns of the gyri.
    return -np.logaddexp(-surface, -sulci)


def _ventricles(space: Space) -> np.ndarray:
    """Two arched lateral ventricles, the left one larger, and the third between the thalami."""
    across, along = _from_midline(space), space.a + 6
    spread, arch = 7 + 0.009 * (along - 8) ** 2, space.s - 14 + 0.009 * along**2
    left = _ellipsoid(across + spread, along, arch, (6.5, 39, 9))
    right = _ellipsoid(across - spread + 1, along + 2, arch, (4.8, 34, 7.5))
    return np.maximum(np.maximum(left, right), _ellipsoid(across, along, space.s + 6, (2.4, 14, 10)))


def _ellipsoid(r: np.ndarray, a: np.ndarray, s: np.ndarray, radii: Point) -> np.ndarray:
    """Depth below the surface: exact for a sphere, and otherwise to first order."""
    r, a, s = (r / radii[0]) ** 2 + 1e-9, (a / radii[1]) ** 2, (s / radii[2]) ** 2
    level = np.sqrt(r + a + s)
    return (1 - level) * level / np.sqrt(r / radii[0] ** 2 + a / radii[1] ** 2 + s / radii[2] ** 2)


def _filled(depth: np.ndarray) -> np.ndarray:
    """The share of each voxel that lies inside a shape, taking its surface as flat within the voxel."""
    change_per_voxel = np.sqrt(sum(slope**2 for slope in np.gradient(depth)))
    return np.clip(0.5 + depth / (change_per_voxel + 1e-6), 0, 1)
