"""Write masks as an RT Structure Set, or a DICOM Segmentation, that refers to the original series.

examples:
  multispectral rtstruct GTV=gtv.nii.gz CTV=ctv.nii.gz PTV=ptv.nii.gz --series planning_ct/ -o rtstruct.dcm
  multispectral rtstruct targets.seg.nrrd --series planning_ct/ -o seg.dcm --format seg
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

import multispectral

from ... import radiotherapy
from ...batch.session import Session
from ...io.guard import Input
from ...io.paths import extension, split_choice
from ..arguments import add_output, named_input

if TYPE_CHECKING:
    from ...image.structures import Structure


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "masks",
        nargs="+",
        type=named_input,
        metavar="NAME=MASK",
        help="a structure's name and its mask, on any grid. A .seg.nrrd without NAME= gives all its segments",
    )
    parser.add_argument("--series", type=Input, required=True, metavar="FOLDER", help="the DICOM images")
    add_output(parser, "FILE", "the DICOM file to write", kind="file")
    parser.add_argument("--format", choices=("rtstruct", "seg"), default="rtstruct", help="default rtstruct")
    parser.add_argument(
        "--transform", type=Input, metavar="TRANSFORM", help="first move the masks, as `register` found"
    )


def run(arguments: Namespace, session: Session) -> None:
    structures = [structure for path in arguments.masks for structure in _read(path)]
    if arguments.transform:
        matrix = radiotherapy.read_transform(arguments.transform)
        structures = [replace(item, mask=radiotherapy.moved(item.mask, matrix)) for item in structures]
    write = multispectral.write_dicom_seg if arguments.format == "seg" else multispectral.write_rtstruct
    export = write(structures, arguments.series, arguments.output, progress=session.progress)
    session.structures, session.exported_ml = structures, export.volumes_ml
    session.report([export.table], export.warnings)


def _read(path: Input) -> list[Structure]:
    if not path.name and extension(split_choice(path)[0]) == ".seg.nrrd":
        return radiotherapy.structures_of(multispectral.read_segmentation(path))
    mask = multispectral.read_mask(path)
    return [radiotherapy.Structure(path.name or mask.name, mask)]
