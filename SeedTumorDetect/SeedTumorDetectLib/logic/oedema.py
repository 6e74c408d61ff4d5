"""Leaving a lesion's oedema out of the GTV, for the guidelines that do. The lesion's own segment stays."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from slicer.i18n import tr as _

from multispectral.base.errors import InputError
from multispectral.image.volume import Volume
from multispectral.settings.detect import DetectSettings
from multispectral.settings.targets import Preset
from MultispectralSlicer.scene.changes import segmentState
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.scans import sameScan, scanOf
from MultispectralSlicer.scene.segments import croppedMask, readSegment
from MultispectralSlicer.scene.sequences import withSequences
from MultispectralSlicer.scene.store import Channel, SegmentChoice, Store
from MultispectralSlicer.scene.tasks import Task

from ..outlining.marks import KEPT
from ..outlining.outliner import Outline, Outliner
from ..outlining.patches import labelsOn
from ..outlining.records import keyOf, recipeOf, recordOf
from .plans import Plan, gtvParts, guideline

_CHOSEN = "SeedTumorDetect.WholeLesionChosen"
_LEAST_ENHANCING = 0.1  # of a core that the enhancement has marked out


def rememberChoice(channels: Sequence[Channel], target: str) -> None:
    """A whole lesion that the user asked for is not cut down. The choice stays with these images."""
    for channel in channels:
        channel.node.SetAttribute(_CHOSEN, "1" if target == "whole" else None)


def leavesOutOedema(plan: Plan) -> bool:
    """As the user has said, or else as the guideline does."""
    preset, said = guideline(plan), plan.value("WithoutOedema")
    chosen = any(scanOf(part.node).GetAttribute(_CHOSEN) for part in gtvParts(plan))
    return bool(preset and not _countsOedema(preset) and not chosen) if said is None else said


def separableParts(plan: Plan) -> list[SegmentChoice]:
    """Those that hold oedema which can be told from the core: whole lesions, and the last of three parts."""
    parts = gtvParts(plan)

    def holdsOedema(part: SegmentChoice) -> bool:
        recipe = recipeOf(part)
        if recipe is None or not _showsCoreAndOedema(recipe.roles):
            return False
        *core, last = (SegmentChoice(part.node, id) for id in recipe.segmentIds)
        if recipe.target != "parts":
            return recipe.target == "whole"
        return part == last and any(other in parts and croppedMask(*other) for other in core)

    return list(filter(holdsOedema, parts))


def partsToCut(plan: Plan) -> list[SegmentChoice]:
    return separableParts(plan) if leavesOutOedema(plan) else []


def departure(plan: Plan) -> str:
    """How the GTV will differ from the guideline's, by the user's choice or for want of an image."""
    preset, cut = guideline(plan), partsToCut(plan)
    for part in gtvParts(plan):
        recipe = recipeOf(part)
        if preset is None or recipe is None or not _showsOedema(recipe.roles):
            continue
        if _countsOedema(preset) and (part in cut or recipe.target == "core"):
            return _("The oedema of {name} is not in the GTV.").format(name=part.name)
        whole = recipe.target == "whole" or part in separableParts(plan)
        if not _countsOedema(preset) and whole and part not in cut:
            return _("The oedema of {name} is in the GTV.").format(name=part.name)
    return ""


class _Core(NamedTuple):
    """In its segmentation's coordinates, as the lesion was in that `state`."""

    state: object
    mask: Volume


class Cores:
    """The cores of whole lesions, found from the marks that outlined them."""

    def __init__(self, store: Store, outliner: Outliner) -> None:
        self._store, self._outliner = store, outliner
        self._found: dict[SegmentChoice, _Core] = {}

    def missing(self, plan: Plan) -> list[SegmentChoice]:
        """The lesions that need a `task` before `masks` can be read."""
        known = [part for part, core in self._found.items() if core.state == _state(part)]
        return [part for part in _wholeLesions(plan) if part not in known]

    def task(self, lesion: SegmentChoice) -> Task[list[str]]:
        channels = self._channels(lesion)
        if not channels or recordOf(lesion) is None:
            problem = _(
                "The oedema of {name} cannot be found, as its T1c and FLAIR are not under Volumes, or it was "
                "warped. Outline its core again, or untick Leave out the oedema."
            )
            raise InputError(problem.format(name=lesion.name))
        # The images lie as they did when the lesion was outlined.
        settings = DetectSettings(target="parts", align="off")
        return self._outliner.task(channels, settings, lesion, None, partial(self._keep, lesion))

    def masks(self, plan: Plan, frame: Frame) -> list[Volume]:
        """Of the GTV's parts, less any oedema that is left out."""
        cut, wholes, masks = partsToCut(plan), _wholeLesions(plan), []
        for part in gtvParts(plan):
            mask = readSegment(*part, frame)
            if part in wholes:
                core = frame.fromNode(self._found[part].mask, part.node, interpolate=False)
                masks.append(replace(mask, array=core.array, grid=core.grid))
            elif part not in cut:
                masks.append(mask)
        return masks

    def forget(self) -> None:
        self._found.clear()

    def _channels(self, lesion: SegmentChoice) -> list[Channel]:
        scan, rows = scanOf(lesion.node), self._store.channels()
        candidates = [rows] if any(sameScan(row.node, scan) for row in rows) else []
        if scan.IsA("vtkMRMLScalarVolumeNode"):
            candidates.append(withSequences(scan))
        return next((rows for rows in candidates if _showsCoreAndOedema([row.role for row in rows])), [])

    def _keep(self, lesion: SegmentChoice, outline: Outline) -> list[str]:
        """What the user painted may be core or oedema, and stays. Without a core, all of the lesion does."""
        from multispectral.lesion.parts import ENHANCING, OEDEMA

        whole = croppedMask(*lesion)
        assert whole is not None

        def onLesion(volume: Volume | None) -> np.ndarray:
            return labelsOn(whole.grid, volume and outline.frame.toNode(volume, lesion.node)) * whole.array

        labels, painted = onLesion(outline.labels), onLesion(outline.marks.painted) >= KEPT
        core = (labels > 0) & (labels != OEDEMA) & ~painted
        kept = core | painted if core.any() else whole.array
        self._found[lesion] = _Core(_state(lesion), Volume(kept, whole.grid))
        if not core.any():
            return [_("{name} has no enhancing core, so all of it is in the GTV.").format(name=lesion.name)]
        notes = []
        if np.mean(labels[core] == ENHANCING) < _LEAST_ENHANCING:
            notes.append(_("{name} hardly enhances, so its core is a rough estimate. Check the GTV."))
        if painted.any():
            notes.append(_("The {ml:.2f} mL that you painted into {name} are in the GTV."))
        return [note.format(name=lesion.name, ml=painted.sum() * whole.grid.voxel_ml) for note in notes]


def _wholeLesions(plan: Plan) -> list[SegmentChoice]:
    recipes = {part: recipeOf(part) for part in partsToCut(plan) if croppedMask(*part)}
    return [part for part, recipe in recipes.items() if recipe and recipe.target == "whole"]


def _state(lesion: SegmentChoice) -> object:
    return SegmentChoice.existing(*lesion) and (keyOf(lesion), segmentState(lesion))


def _countsOedema(preset: Preset) -> bool:
    return "FLAIR" in preset.gtv


def _showsOedema(roles: Collection[str | None]) -> bool:
    return "flair" in roles or "t2" in roles


def _showsCoreAndOedema(roles: Collection[str | None]) -> bool:
    return "t1c" in roles and _showsOedema(roles)
