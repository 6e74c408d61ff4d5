"""Grow a mask by millimetres, measured around barriers. The result always contains the mask.

examples:
  multispectral margin gtv.nii.gz -o ctv.nii.gz --mm 15 --barrier falx.nii.gz --barrier ventricles.nii.gz:5
  multispectral margin gtv.nii.gz -o ctv.nii.gz --mm 15 --onto planning_ct/ --transform mr_to_ct.tfm --bone
  multispectral margin ctv.nii.gz -o ptv.nii.gz --mm 3
"""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import multispectral

from ... import radiotherapy
from ...base.errors import InputError
from ...base.tables import Table
from ...batch.session import Session
from ...io.guard import Input
from ...io.paths import stem
from ...settings.margin import MarginSettings
from ...settings.targets import TargetSettings
from ..arguments import add_output

if TYPE_CHECKING:
    from ...image.volume import Volume


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("mask", type=Input, metavar="MASK", help="any non-zero voxel, or FILE#SEGMENT,...")
    add_output(parser, "MASK", "the mask with its margin")
    parser.add_argument("--mm", required=True, metavar="MM", help=MarginSettings.options()["mm"].help)
    parser.add_argument(
        "--barrier",
        type=_barrier,
        action="append",
        default=[],
        metavar="MASK[:ALLOWED_MM]",
        help="a mask to go around, and how far the margin may enter it (default 0); may be repeated",
    )
    parser.add_argument("--inside", type=Input, metavar="MASK", help="a mask that the margin never leaves")
    parser.add_argument(
        "--onto", type=Input, metavar="IMAGE", help="work on this image's grid, not on MASK's"
    )
    parser.add_argument(
        "--bone",
        nargs="?",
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


def run(arguments: Namespace, session: Session) -> None:
    settings = session.settings(MarginSettings)
    if not arguments.onto and (arguments.bone or arguments.transform):
        raise InputError("--bone and --transform need the planning image: add --onto IMAGE.")
    matrix = radiotherapy.read_transform(arguments.transform) if arguments.transform else None

    def read(path: Input, uncropped: bool = False) -> Volume:
        mask = multispectral.read_mask(path, uncropped=uncropped)
        return mask if matrix is None else radiotherapy.moved(mask, matrix)

    mask = read(arguments.mask, uncropped=True)
    barriers = [radiotherapy.Barrier(read(path), allowed) for path, allowed in arguments.barrier]
    if arguments.onto:
        (image,) = session.read_images([arguments.onto])
        mask, warnings = radiotherapy.unite([mask], image, str(arguments.mask))
        session.report(warnings=warnings)
        if arguments.bone:
            bone = TargetSettings(ctv_mm=settings.mm, bone_hu=arguments.bone)
            barriers += radiotherapy.bone_barriers(image, mask, bone)
    session.check_grid(mask.grid)
    inside = read(arguments.inside) if arguments.inside else None
    result = multispectral.margin(mask, settings, barriers=barriers, inside=inside, progress=session.progress)
    name = stem(Path(arguments.output))
    grown = radiotherapy.as_segmentation([radiotherapy.Structure(name, result.mask)])
    multispectral.write_segmentation(grown, arguments.output)
    achieved = Table("Margin", ("Direction", "Achieved (mm)"), list(result.achieved_mm.items()))
    session.report([grown.volumes(), achieved], result.warnings)


def _barrier(text: str) -> tuple[Input, str]:
    """A colon that belongs to the path, as in `C:\\falx.nrrd`, is kept."""
    match = re.fullmatch(r"(.+):\s*([-+]?[\d.,]+)\s*(mm)?", text)
    return (Input(match[1]), match[2]) if match and not os.path.exists(text) else (Input(text), "0")
