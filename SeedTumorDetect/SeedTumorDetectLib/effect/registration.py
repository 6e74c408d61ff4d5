"""Adding the effect to every Segment Editor."""

from pathlib import Path
from typing import Any

EFFECT_NAME = "Outline lesion"  # scripts find the effect by it, so it is not translated

_SOURCE = Path(__file__).parents[2] / "SeedTumorDetectEffect" / "SegmentEditorOutlineLesionEffect.py"


def newEffect() -> Any:
    import qSlicerSegmentationsEditorEffectsPythonQt as effects

    effect = effects.qSlicerSegmentEditorScriptedEffect(None)
    effect.setPythonSource(_SOURCE.as_posix())
    return effect


def registerEffect() -> None:
    """Call once the application has started: before that, the editor's classes may not be loaded."""
    newEffect().self().register()
