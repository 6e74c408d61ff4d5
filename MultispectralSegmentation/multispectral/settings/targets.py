"""Settings of radiotherapy targets, and the guidelines' values."""

from dataclasses import dataclass

from ..base.limits import MAX_MARGIN_MM
from .base import option
from .inputs import ChannelSettings, PatientSettings, PlaceSettings


@dataclass(frozen=True, kw_only=True)
class TargetSettings(PatientSettings):
    ctv_mm: float = option(
        15.0, "the margin from GTV to CTV, around barriers", number=float, bounds=(0, MAX_MARGIN_MM)
    )
    ptv_mm: float = option(
        3.0, "the margin from CTV to PTV, never trimmed", number=float, bounds=(0, MAX_MARGIN_MM)
    )
    ventricles_mm: float = option(
        5.0, "how far the CTV may enter the ventricles", number=float, bounds=(0, MAX_MARGIN_MM)
    )
    bone: bool = option(True, "use the planning CT's bone as a barrier")
    bone_hu: float = option(300.0, "the least CT number of bone", number=float, bounds=(100, 3000))
    bone_allowed_mm: float = option(
        0.0, "how far the CTV may enter bone", number=float, bounds=(0, MAX_MARGIN_MM)
    )


@dataclass(frozen=True)
class Preset:
    """A guideline's margins, and what it counts as the GTV."""

    title: str
    gtv: str
    ctv_mm: float
    ptv_mm: float = 3.0


_ENHANCING = "the resection cavity and the enhancing tumour on T1"
_WITH_FLAIR = "the resection cavity, the enhancing tumour and the FLAIR abnormality"
_IDH_MUTANT = "the resection cavity and the residual tumour on T2 or FLAIR"

PRESETS = {
    "estro-eano-2023": Preset("ESTRO-EANO 2023 glioblastoma", _ENHANCING, 15.0),
    "astro-2025": Preset("ASTRO 2025 grade 4", _ENHANCING, 15.0),
    "nrg-46gy": Preset("NRG/RTOG, 46 Gy", _WITH_FLAIR, 20.0),
    "nrg-46gy-no-oedema": Preset("NRG/RTOG, 46 Gy, no oedema", _ENHANCING, 25.0),
    "nrg-boost": Preset("NRG/RTOG, 14 Gy boost", _ENHANCING, 20.0),
    "idh-mutant-2": Preset("ESTRO-EANO IDH-mutant, grade 2", _IDH_MUTANT, 10.0),
    "idh-mutant-3": Preset("ESTRO-EANO IDH-mutant, grade 3", _IDH_MUTANT, 15.0),
}


@dataclass(frozen=True, kw_only=True)
class GuidelineSettings(TargetSettings, ChannelSettings, PlaceSettings):
    """Of the whole chain. Margins that are not given are the guideline's."""

    guideline: str = option(
        next(iter(PRESETS)),
        "a guideline for brain tumours, or none for plain margins",
        words=(*PRESETS, "none"),
    )
    ctv_mm: float = option(
        None,
        "the margin from GTV to CTV, in place of the guideline's",
        number=float,
        bounds=(0, MAX_MARGIN_MM),
    )
    ptv_mm: float = option(
        None,
        "the margin from CTV to PTV, in place of the guideline's",
        number=float,
        bounds=(0, MAX_MARGIN_MM),
    )
    align: str = option(
        "auto",
        "auto aligns the image to the planning image; off takes them as aligned",
        words=("auto", "off"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        usual = PRESETS.get(self.guideline, TargetSettings)
        for name in ("ctv_mm", "ptv_mm"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, getattr(usual, name))


def suggested_allowance_mm(barrier_name: str) -> float:
    """ESTRO-EANO 2023 lets the CTV enter the ventricles by 5 mm, and no other barrier at all."""
    return TargetSettings.ventricles_mm if "ventri" in barrier_name.lower() else 0.0
