"""Images of the phantom's head: contrasts, a bias field and noise."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..image.segmentation import Segment, Segmentation
from ..image.volume import Volume
from .anatomy import INFARCT_CENTRE, TUMOUR_CENTRE, Point, Space, Tissue, falx, tissue_shares

_ROLES = ("t1", "t1c", "t2", "flair", "ct", "adc", "mtt")
# MR in arbitrary units, CT in HU, ADC in 1e-6 mm2/s, MTT in seconds. Zeros are never imaged.
_SIGNALS = {
    Tissue.CSF:              (230,  240, 1000, 130,    8, 3000,  5.0),
    Tissue.GREY_MATTER:      (560,  600,  520, 540,   38,  850,  4.0),
    Tissue.WHITE_MATTER:     (780,  790,  360, 420,   28,  740,  4.8),
    Tissue.OEDEMA:           (540,  560,  740, 860,   20,    0,  0.0),
    Tissue.ENHANCING_TUMOUR: (500, 1250,  620, 720,   42,    0,  0.0),
    Tissue.NECROSIS:         (360,  380,  880, 580,   18,    0,  0.0),
    Tissue.CYST:             (330,  340, 1100, 380,   12,    0,  0.0),
    Tissue.SKULL:            (110,  120,   90,  80, 1100,    0,  0.0),
    Tissue.SCALP:            (950, 1000,  480, 560,   10,    0,  0.0),
    Tissue.PENUMBRA:         (  0,    0,    0,   0,   30,  760, 10.0),
    Tissue.INFARCT:          (  0,    0,    0,   0,   24,  430, 12.5),
}  # fmt: skip
_LOOKS = {
    Tissue.CSF: ("CSF", (0.34, 0.71, 0.91)),
    Tissue.GREY_MATTER: ("Grey matter", (0.55, 0.55, 0.60)),
    Tissue.WHITE_MATTER: ("White matter", (0.95, 0.93, 0.85)),
    Tissue.OEDEMA: ("Oedema", (0.00, 0.62, 0.45)),
    Tissue.ENHANCING_TUMOUR: ("Enhancing tumour", (0.90, 0.62, 0.00)),
    Tissue.NECROSIS: ("Necrosis", (0.84, 0.20, 0.15)),
    Tissue.CYST: ("Cyst", (0.50, 0.35, 0.80)),
    Tissue.SKULL: ("Skull", (0.95, 0.84, 0.57)),
    Tissue.SCALP: ("Scalp", (0.69, 0.48, 0.40)),
    Tissue.PENUMBRA: ("Penumbra", (0.94, 0.89, 0.26)),
    Tissue.INFARCT: ("Infarct core", (0.84, 0.20, 0.15)),
}
_HEALTHY_BRAIN = (Tissue.CSF, Tissue.GREY_MATTER, Tissue.WHITE_MATTER)
_OUTSIDE_BRAIN = (Tissue.SKULL, Tissue.SCALP)
_AIR_HU = -1000
_CT_NOISE_HU = 4
_SPACING_MM = (0.5, 10)


@dataclass(frozen=True, eq=False)
class Phantom:
    """Images and what they show, all on one axial grid centred on the RAS origin.

    `truth` gives each voxel the `Tissue` that fills most of it. `brain` is everything inside the skull.
    `seed` is a RAS point in the lesion. `fields` are the bias fields that multiply `images`.

    Its labels are 1 CSF, 2 grey matter, 3 white matter, 4 oedema, 5 enhancing tumour, 6 necrosis, 7 cyst, 8
    skull, 9 scalp, 10 penumbra and 11 infarct core. `ct` is the same head in Hounsfield units, and `falx`
    the sheet between the hemispheres.
    """

    images: list[Volume]
    truth: Segmentation
    brain: Volume
    seed: Point
    ct: Volume
    falx: Volume
    fields: list[Volume]

    def mask(self, *tissues: int) -> Volume:
        """Where the truth is any of `tissues`."""
        return Volume(np.isin(self.truth.layers[0], tissues), self.truth.grid)


def make_phantom(
    spacing: ArrayLike = 1.5,
    *,
    noise: float = 0.03,
    field: float = 0.2,
    random_seed: int = 0,
    tumor: bool = True,
    skull: bool = True,
) -> Phantom:
    """A head in T1, T1c, T2 and FLAIR, with a ring-enhancing tumour on the right and a cyst on the left.

    `spacing` is in millimetres: one number, or (slice, row, column). `noise` is Rician, as a share of the
    brightest healthy brain tissue. `field` is the bias field's range within the brain: 0.4 runs from 0.8
    to 1.2. `random_seed` changes noise and field, never the anatomy. `tumor=False` leaves out tumour and
    cyst, and `skull=False` sets the MR images to zero outside the brain. The seed lies in the rim.
    """
    if not (noise >= 0 and 0 <= field < 2):
        raise InputError(f"noise must be at least 0 and field from 0 to below 2, not {noise} and {field}.")
    head = _Head(spacing, "tumor" if tumor else None, random_seed)
    signals, fields = {}, {}
    for role in ("t1", "t1c", "t2", "flair"):
        fields[role] = head.bias_field(field)
        deviation = noise * max(_SIGNALS[tissue][_ROLES.index(role)] for tissue in _HEALTHY_BRAIN)
        signal = np.hypot(head.signal(role) * fields[role] + head.noise(deviation), head.noise(deviation))
        signals[role] = signal if skull else signal * head.brain
    r, a, s = TUMOUR_CENTRE
    return head.phantom(signals, fields, (r, a + 17, s))


def make_stroke_phantom(spacing: ArrayLike = 2.0, *, noise: float = 0.05, random_seed: int = 0) -> Phantom:
    """ADC (1e-6 mm2/s) and MTT (s) maps, zero outside the brain, of a left infarct core in its penumbra.

    `noise` is a share of grey matter's value. The seed lies in the core.
    """
    head = _Head(spacing, "stroke", random_seed)
    inside = sum(share for tissue, share in head.shares.items() if tissue not in _OUTSIDE_BRAIN)
    signals = {}
    for role in ("adc", "mtt"):
        deviation = noise * _SIGNALS[Tissue.GREY_MATTER][_ROLES.index(role)]
        # Bone gives no signal, so it does not dilute the values that are fitted beside it.
        signals[role] = (head.signal(role) / np.maximum(inside, 0.1) + head.noise(deviation)) * head.brain
    return head.phantom(signals, {role: head.bias_field(0) for role in signals}, INFARCT_CENTRE)


class _Head:
    """One sampling of the anatomy, and the random numbers of its scan."""

    def __init__(self, spacing: ArrayLike, lesion: str | None, random_seed: int) -> None:
        steps = np.asarray(spacing, float)
        least, most = _SPACING_MM
        if steps.shape not in ((), (3,)) or not np.all((steps >= least) & (steps <= most)):
            raise InputError(f"spacing must be one or three numbers from {least} to {most} mm, not {steps}.")
        self.space = Space.around_head(np.broadcast_to(steps, 3))
        self.shares = tissue_shares(self.space, lesion)
        self.random = np.random.default_rng(random_seed)
        self.air = 1 - sum(self.shares.values())
        self.labels = np.zeros(self.space.grid.shape, np.uint8)
        largest = self.air
        for tissue, share in self.shares.items():
            self.labels[share > largest] = tissue
            largest = np.maximum(largest, share)
        self.brain = ~np.isin(self.labels, (0, *_OUTSIDE_BRAIN))

    def signal(self, role: str) -> np.ndarray:
        column = _ROLES.index(role)
        return np.sum([share * _SIGNALS[tissue][column] for tissue, share in self.shares.items()], axis=0)

    def noise(self, deviation: float) -> np.ndarray:
        return float(deviation) * self.random.standard_normal(self.space.grid.shape, np.float32)

    def bias_field(self, extent: float) -> np.ndarray:
        pattern = self.space.waves(400, seed=int(self.random.integers(2**32)))
        inside = pattern[self.brain]
        lowest, highest = np.log([1 - extent / 2, 1 + extent / 2]).tolist()
        return np.exp(lowest + (highest - lowest) * (pattern - inside.min()) / np.ptp(inside))

    def phantom(
        self, signals: Mapping[str, np.ndarray], fields: Mapping[str, np.ndarray], seed: Point
    ) -> Phantom:
        grid = self.space.grid
        segments = [Segment(int(tissue), *_LOOKS[tissue]) for tissue in self.shares]
        ct = self.signal("ct") + _AIR_HU * self.air + self.noise(_CT_NOISE_HU)
        return Phantom(
            images=[Volume(signal, grid, role, role) for role, signal in signals.items()],
            truth=Segmentation([self.labels], grid, segments),
            brain=Volume(self.brain, grid, "brain"),
            seed=seed,
            ct=Volume(np.rint(ct).astype(np.int16), grid, "ct", "ct"),
            falx=Volume(falx(self.space), grid, "falx"),
            fields=[Volume(field, grid, f"{role} field") for role, field in fields.items()],
        )
