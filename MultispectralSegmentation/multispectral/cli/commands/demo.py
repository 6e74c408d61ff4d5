"""Run the whole path on a generated head phantom, and draw a picture of it.

It finds the head's anatomy, clusters four MR sequences, outlines the tumour from one point, grows GTV, CTV
and PTV within the anatomy, and exports them on the planning CT. The files are there to try other commands on.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import multispectral

from ... import radiotherapy
from ...base.progress import part
from ...base.tables import Table
from ...batch.session import Session
from ...io.atomic import drafts
from ..arguments import add_output

if TYPE_CHECKING:
    from ...anatomy.head import Anatomy
    from ...image.segmentation import Segmentation
    from ...phantom import Phantom
    from ...radiotherapy.targets import Targets

_TISSUES = 7


def add_arguments(parser: ArgumentParser) -> None:
    default = "multispectral-demo"
    add_output(parser, "FOLDER", f"where the files go (default {default})", kind="folder", default=default)


def run(arguments: Namespace, session: Session) -> None:
    from ..demo_picture import write_demo_picture

    folder = Path(arguments.output)
    picture = folder / "demo.png"
    session.guard.check_file(picture)
    session.progress(0, "Making the phantom")
    phantom = multispectral.make_phantom()
    _write_phantom(phantom, folder)
    anatomy = _find_anatomy(phantom, folder, session)
    tissues = _cluster(phantom, anatomy, folder, session)
    targets = _plan(phantom, anatomy, folder, session)
    session.progress(0.9, "Drawing")
    write_demo_picture(phantom, tissues, targets.segmentation, picture)
    point = " ".join(f"{value:g}" for value in phantom.seed)
    session.say(f"The tumour was outlined from the point {point} (RAS mm).")
    session.say(f"Open {picture}. The images, labels and rtstruct.dcm lie beside it.")


def _write_phantom(phantom: Phantom, folder: Path) -> None:
    from ...phantom import example_strokes

    for image in phantom.images:
        multispectral.write_volume(image, folder / f"{image.role}.nii.gz")
    multispectral.write_segmentation(phantom.truth, folder / "truth.seg.nrrd")
    multispectral.write_segmentation(example_strokes(phantom), folder / "strokes.seg.nrrd")


def _find_anatomy(phantom: Phantom, folder: Path, session: Session) -> Anatomy:
    anatomy = multispectral.find_anatomy(phantom.images, progress=part(session.progress, 0.1, 0.2))
    parts = anatomy.segmentation
    multispectral.write_segmentation(parts, folder / "anatomy.seg.nrrd")
    for segment in parts.segments:
        if segment.name in ("Brain", "Falx"):
            multispectral.write_volume(parts.mask(segment), folder / f"{segment.name.lower()}.nii.gz")
    return anatomy


def _cluster(phantom: Phantom, anatomy: Anatomy, folder: Path, session: Session) -> Segmentation:
    settings, progress = multispectral.ClusterSettings(classes=_TISSUES), part(session.progress, 0.2, 0.5)
    result = multispectral.cluster(phantom.images, settings, mask=anatomy.brain, progress=progress)
    multispectral.write_segmentation(result.segmentation, folder / "tissues.seg.nrrd")
    pairing = multispectral.CompareSettings(pairing="overlap")
    agreement = multispectral.compare(result.segmentation, phantom.truth, pairing)
    ours = agreement.rows[: len(result.segmentation.segments)]
    rows = [(pair.name, pair.first_ml, pair.second_ml, pair.dice) for pair in ours]
    headings = ("Class / true tissue", "Volume (mL)", "True volume (mL)", "Dice")
    session.report([Table("Tissues", headings, rows)], result.warnings)
    return result.segmentation


def _plan(phantom: Phantom, anatomy: Anatomy, folder: Path, session: Session) -> Targets:
    click = multispectral.DetectSettings(seeds=[phantom.seed], target="core")
    lesion = multispectral.detect(phantom.images, click, progress=part(session.progress, 0.5, 0.7))
    targets = radiotherapy.plan_targets(
        phantom.ct,
        [lesion.mask],
        anatomy=anatomy.segmentation,
        progress=part(session.progress, 0.7, 0.8),
    )
    multispectral.write_segmentation(targets.segmentation, folder / "targets.seg.nrrd")
    slices = radiotherapy.write_ct_series(phantom.ct, folder / "planning_ct")
    export = radiotherapy.write_rtstruct(
        targets.structures,
        [drafts()[path] for path in slices],
        folder / "rtstruct.dcm",
        progress=part(session.progress, 0.8, 0.9),
    )
    session.report([targets.table], lesion.warnings + targets.warnings + export.warnings)
    return targets
