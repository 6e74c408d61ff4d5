"""Align MOVING to FIXED by a rigid motion, such as an MR to the planning CT. A doubtful fit is refused.

example:
  multispectral register t1c.nii.gz planning_ct/ -o mr_to_ct.tfm --resampled t1c_on_ct.nii.gz
"""

from argparse import ArgumentParser, Namespace

import multispectral

from ... import radiotherapy
from ...base.tables import Table
from ...batch.session import Session
from ...io.guard import Input
from ...settings.inputs import RegisterSettings
from ..arguments import add_output, add_settings, named_input


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("moving", type=named_input, metavar="MOVING", help="the image to move")
    parser.add_argument("fixed", type=named_input, metavar="FIXED", help="the image that stays in place")
    add_output(parser, "TRANSFORM", "an ITK transform for Slicer", kind="file", extensions=(".tfm", ".txt"))
    add_output(parser, "FILE", "MOVING on the voxels of FIXED", option="--resampled")
    parser.add_argument("--initial", type=Input, metavar="TRANSFORM", help="a linear transform to start from")
    add_settings(parser, RegisterSettings)


def run(arguments: Namespace, session: Session) -> None:
    from ...io.transforms import load_transform

    settings = session.settings(RegisterSettings)
    moving, fixed = session.read_images([arguments.moving, arguments.fixed], result_grid=1)
    initial = None
    if arguments.initial:
        transform = load_transform(arguments.initial)
        transform.check(moving, fixed, settings.same_patient)
        initial = transform.matrix
    result = multispectral.register(
        moving, fixed, initial=initial, progress=session.progress, **settings.to_dict()
    )
    radiotherapy.write_transform(result.matrix, arguments.output, moving.identity, fixed.identity)
    if arguments.resampled:
        multispectral.write_volume(radiotherapy.resampled(moving, result.matrix, fixed), arguments.resampled)
    columns = ("Rotation (degrees)", "Shift (mm)", "Agreement")
    motion = Table("Motion", columns, [(result.rotation_degrees, result.shift_mm, result.agreement)])
    session.report([motion], result.warnings)
