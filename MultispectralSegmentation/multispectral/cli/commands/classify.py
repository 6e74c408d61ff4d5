"""Label co-registered images from painted strokes or from saved classes.

examples:
  multispectral classify t1c.nii.gz flair.nii.gz --training strokes.seg.nrrd -o tumour.seg.nrrd
  multispectral classify t1c.nii.gz flair.nii.gz --load-classes glioma.json -o tumour.seg.nrrd
"""

from argparse import Namespace
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import multispectral

from ...base.errors import InputError
from ...batch.session import Session
from ...io.guard import Input
from ...settings.classify import ClassifySettings
from ..arguments import add_output
from ..labelling import (
    add_labelling_arguments,
    add_labelling_settings,
    labelling_settings,
    read_labelling_inputs,
    write_classification,
    write_into,
)
from ..parser import Parser


def add_arguments(parser: Parser) -> None:
    add_labelling_arguments(parser)
    parser.add_argument(
        "--training",
        alternative=True,
        type=Input,
        metavar="LABELS",
        help="the painted strokes; 0 is not painted",
    )
    parser.add_argument(
        "--load-classes",
        alternative=True,
        type=Input,
        action="append",
        metavar="FILE",
        help="classes from --save-classes; repeat it to pool several subjects",
    )
    parser.add_argument(
        "--reference",
        type=Input,
        metavar="FILE",
        help="a mask of one tissue by which intensities are matched between scans (default: the whole scan)",
    )
    add_output(
        parser,
        "FOLDER",
        "the labels after each iteration, and with --corrected its images too (for integrated)",
        option="--each-iteration",
        kind="folder",
    )
    add_labelling_settings(parser, ClassifySettings)


def run(arguments: Namespace, session: Session) -> None:
    settings = labelling_settings(session, ClassifySettings)
    if arguments.each_iteration and settings.method != "integrated":
        raise InputError("--each-iteration needs --method integrated.")
    trees = [multispectral.read_classes(path) for path in arguments.load_classes or ()]
    ahead = partial(session.read_ahead, like=arguments.images[0])
    training = arguments.training and ahead(multispectral.read_segmentation, arguments.training)
    reference = arguments.reference and ahead(multispectral.read_mask, arguments.reference)
    images, mask = read_labelling_inputs(arguments, session)
    result = multispectral.classify(
        images,
        settings,
        training=training.result() if training else None,
        classes=reduce(multispectral.ClassTree.pooled, trees) if trees else None,
        mask=mask,
        reference=reference.result() if reference else None,
        progress=session.progress,
    )
    if arguments.each_iteration:
        folder = Path(arguments.each_iteration)
        for number, step in enumerate(result.iterations(session.progress), 1):
            multispectral.write_segmentation(step.segmentation, folder / f"{number:03}.seg.nrrd")
            corrected = step.corrected() if arguments.corrected else []
            write_into(folder, [replace(image, name=f"{number:03}_{image.name}") for image in corrected])
    write_classification(result, arguments, session)
