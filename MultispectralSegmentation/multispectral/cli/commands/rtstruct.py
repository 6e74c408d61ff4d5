"""Write masks as an RT Structure Set, or a DICOM Segmentation, that refers to the original series.

examples:
  multispectral rtstruct GTV=gtv.nii.gz CTV=ctv.nii.gz PTV=ptv.nii.gz --series planning_ct/ -o rtstruct.dcm
  multispectral rtstruct targets.seg.nrrd --series planning_ct/ -o seg.dcm --format seg
  multispectral rtstruct GTV_auto=gtv.nii.gz --series planning_ct/ --into plan.dcm -o plan_with_ours.dcm
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from functools import partial

import multispectral

from ...base.errors import InputError
from ...batch.session import Session
from ...io.guard import Input
from ...io.paths import takes_grid_of_image
from ...settings.inputs import PlaceSettings
from ..arguments import add_output, add_settings, named_input


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "masks",
        nargs="+",
        type=named_input,
        metavar="NAME=MASK",
        help="a structure's name and its mask, on any grid. Without NAME=, each segment or label is one",
    )
    parser.add_argument("--series", type=Input, required=True, metavar="FOLDER", help="the DICOM images")
    add_output(parser, "FILE", "the DICOM file to write", kind="file")
    parser.add_argument("--format", choices=("rtstruct", "seg"), default="rtstruct", help="default rtstruct")
    parser.add_argument(
        "--transform", type=Input, metavar="TRANSFORM", help="first move the masks, as `register` found"
    )
    parser.add_argument(
        "--into",
        type=Input,
        metavar="RTSTRUCT",
        help="write a copy of this structure set, with the masks added",
    )
    add_settings(parser, PlaceSettings)


def run(arguments: Namespace, session: Session) -> None:
    from ...image.structures import Structure
    from ...io.dicom.series import find_series
    from ...io.structures import read_structures
    from ...io.transforms import load_transform

    settings = session.settings(PlaceSettings)
    if arguments.into and arguments.format == "seg":
        raise InputError("--into adds to an RT Structure Set, so it does not go with --format seg.")
    finding = session.read_ahead(find_series, arguments.series)

    def read(path: Input) -> list[Structure]:
        on_series = takes_grid_of_image(path) and not arguments.transform
        return read_structures(path, path.name, like=finding.result() if on_series else None)

    # Only two at a time, since each takes the memory of its whole grid until it is cropped.
    structures = []
    for first in range(0, len(arguments.masks), 2):
        for reading in [session.read_ahead(read, path) for path in arguments.masks[first : first + 2]]:
            structures += reading.result()
    series = finding.result()
    if arguments.transform:
        transform = load_transform(arguments.transform)
        structures = [
            replace(one, mask=transform.apply(one.mask, series, settings.same_patient)) for one in structures
        ]
    write = partial(multispectral.write_rtstruct, into=arguments.into)
    export = (multispectral.write_dicom_seg if arguments.format == "seg" else write)(
        structures, series, arguments.output, progress=session.progress, **settings.to_dict()
    )
    session.structures = [one for one in structures if one.name in export.volumes_ml]
    session.exported_ml = export.volumes_ml
    session.report([export.table], export.warnings)
