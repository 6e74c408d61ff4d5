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
from ...settings.inputs import PatientSettings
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
    add_settings(parser, PatientSettings)


def run(arguments: Namespace, session: Session) -> None:
    from ...io.dicom.series import find_series
    from ...io.structures import read_structures
    from ...io.transforms import load_transform

    same_patient = session.settings(PatientSettings).same_patient
    if arguments.into and arguments.format == "seg":
        raise InputError("--into adds to an RT Structure Set, so it does not go with --format seg.")
    finding = session.read_ahead(find_series, arguments.series)

    structures = []
    for path in arguments.masks:  # in turn, since each takes the memory of its whole grid until it is cropped
        on_series = takes_grid_of_image(path) and not arguments.transform
        structures += read_structures(path, path.name, like=finding.result() if on_series else None)
    series = finding.result()
    if arguments.transform:
        transform = load_transform(arguments.transform)
        structures = [
            replace(one, mask=transform.apply(one.mask, series, same_patient)) for one in structures
        ]
    write = partial(multispectral.write_rtstruct, into=arguments.into)
    export = (multispectral.write_dicom_seg if arguments.format == "seg" else write)(
        structures, series, arguments.output, same_patient=same_patient, progress=session.progress
    )
    session.structures = [one for one in structures if one.name in export.volumes_ml]
    session.exported_ml = export.volumes_ml
    session.report([export.table], export.warnings)
