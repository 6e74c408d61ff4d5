"""Label co-registered images from painted strokes or from saved classes.

examples:
  multispectral classify t1c.nii.gz flair.nii.gz --training strokes.seg.nrrd -o tumour.seg.nrrd
  multispectral classify t1c.nii.gz flair.nii.gz --load-classes glioma.json -o tumour.seg.nrrd
"""

from argparse import Namespace
from functools import reduce

import multispectral

from ...batch.session import Session
from ...io.guard import Input
from ...settings.classify import ClassifySettings
from ..arguments import add_settings
from ..labelling import add_labelling_arguments, read_labelling_inputs, write_classification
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
    add_settings(parser, ClassifySettings)


def run(arguments: Namespace, session: Session) -> None:
    settings = session.settings(ClassifySettings)
    trees = [multispectral.read_classes(path) for path in arguments.load_classes or ()]
    images, mask = read_labelling_inputs(arguments, session)
    result = multispectral.classify(
        images,
        settings,
        training=multispectral.read_segmentation(arguments.training) if arguments.training else None,
        classes=reduce(multispectral.ClassTree.pooled, trees) if trees else None,
        mask=mask,
        reference=multispectral.read_mask(arguments.reference) if arguments.reference else None,
        progress=session.progress,
    )
    write_classification(result, arguments, session)
