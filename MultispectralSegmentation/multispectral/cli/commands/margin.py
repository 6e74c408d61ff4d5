"""Grow a mask by millimetres, measured around barriers, or shrink it.

examples:
  multispectral margin gtv.nii.gz -o ctv.nii.gz --mm 15 --barrier falx.nii.gz --barrier ventricles.nii.gz:5
  multispectral margin gtv.nii.gz -o ctv.nii.gz --mm 15 --onto planning_ct/ --transform mr_to_ct.tfm --bone
  multispectral margin ctv.nii.gz -o ptv.nii.gz --mm 3 3 5
  multispectral margin body.nii.gz -o inner.nii.gz --mm -5
"""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import multispectral

from ... import radiotherapy
from ...base.errors import InputError
from ...base.tables import Table
from ...batch.session import Session
from ...io.guard import Input
from ...io.paths import stem
from ...settings.inputs import PatientSettings
from ...settings.margin import MarginSettings
from ...settings.targets import TargetSettings
from ..arguments import add_output, add_settings

if TYPE_CHECKING:
    from ...image.volume import Volume
    from ..parser import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("mask", type=Input, metavar="MASK", help="a mask, or FILE#SEGMENT,...")
    add_output(parser, "MASK", "the mask with its margin")
    mm = MarginSettings.options()["mm"]
    parser.add_argument(
        "--mm", numbers=True, required=True, metavar="MM | LR AP SI | L R P A I S", help=mm.help
    )
    add_limits(parser)
    parser.add_argument(
        "--onto", type=Input, metavar="IMAGE", help="work on this image's grid, not on MASK's"
    )
    parser.add_argument(
        "--bone",
        nargs="?",
        type=_bone,
        const=TargetSettings.bone_hu,
        metavar="HU",
        help=f"bone in the --onto CT is a barrier (from {TargetSettings.bone_hu:g} HU by default)",
    )
    parser.add_argument(
        "--transform",
        type=Input,
        metavar="TRANSFORM",
        help="first move MASK, --barrier and --inside to the image given as --onto, as `register` found",
    )
    add_settings(parser, PatientSettings)


def add_limits(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--barrier",
        type=_barrier,
        action="append",
        default=[],
        metavar="MASK[:ALLOWED_MM]",
        help="a mask to go around, and how far the margin may enter it (default 0); may be repeated",
    )
    parser.add_argument("--inside", type=Input, metavar="MASK", help="a mask that the margin never leaves")


def run(arguments: Namespace, session: Session) -> None:
    from ...image.identity import one_patient
    from ...image.placement import check_no_failed_click, check_one_frame
    from ...io.transforms import load_transform

    settings = session.settings(MarginSettings)
    if not arguments.onto and (arguments.bone or arguments.transform):
        raise InputError("--bone and --transform need the planning image: add --onto IMAGE.")
    transform = load_transform(arguments.transform) if arguments.transform else None
    read = partial(session.read_ahead, multispectral.read_mask, like=None if transform else arguments.onto)
    limits = [path for path, _ in arguments.barrier] + ([arguments.inside] if arguments.inside else [])
    reading = [read(arguments.mask, uncropped=True), *map(read, limits)]
    image = session.read_images([arguments.onto])[0] if arguments.onto else None
    masks: list[Volume] = [future.result() for future in reading]
    check_no_failed_click(masks[0])
    if transform:
        masks = [transform.apply(mask, image, settings.same_patient) for mask in masks]
    mask, inside = masks[0], masks[-1] if arguments.inside else None
    barriers = [
        radiotherapy.Barrier(own, allowed)
        for own, (_, allowed) in zip(masks[1:], arguments.barrier, strict=False)
    ]
    if image:
        identity = one_patient([image, *masks], settings.same_patient)
        check_one_frame(mask, image, settings.same_patient)
        mask, warnings = radiotherapy.unite([mask], image, str(arguments.mask))
        mask = replace(mask, identity=identity)
        session.report(warnings=warnings)
        if arguments.bone:
            bone = TargetSettings(ctv_mm=max(0, *settings.sides_mm), bone_hu=arguments.bone)
            barriers += radiotherapy.bone_barriers(image, mask, bone)
    session.check_grid(mask.grid)
    result = multispectral.margin(mask, settings, barriers=barriers, inside=inside, progress=session.progress)
    name = stem(Path(arguments.output))
    grown = radiotherapy.as_segmentation([radiotherapy.Structure(name, result.mask)])
    multispectral.write_segmentation(grown, arguments.output)
    achieved = Table("Margin", ("Direction", "Achieved (mm)"), list(result.achieved_mm.items()))
    session.report([grown.volumes(), achieved], result.warnings)


def _bone(text: str) -> str:
    """A sheet may say "on" or "off" in place of a CT number. Empty is off."""
    return {"on": str(TargetSettings.bone_hu), "1": str(TargetSettings.bone_hu), "off": "", "0": ""}.get(
        text, text
    )


def _barrier(text: str) -> tuple[Input, str]:
    """A colon that belongs to the path, as in `C:\\falx.nrrd`, is kept."""
    match = re.fullmatch(r"(.+):\s*([-+]?[\d.,]+)\s*(mm)?", text)
    return (Input(match[1]), match[2]) if match and not os.path.exists(text) else (Input(text), "0")
