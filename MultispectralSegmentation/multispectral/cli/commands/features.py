"""Write each image's texture maps: fractal dimension and Hurst exponent.

With --training, also rank intensities and textures by how well they separate each pair of classes.

example:
  multispectral features t2.nii.gz flair.nii.gz -o maps --training strokes.seg.nrrd
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import multispectral

from ... import io
from ...batch.session import Session
from ...io.guard import Input
from ...io.spreadsheet import write_csv
from ..arguments import add_images, add_output
from ..labelling import write_into


def add_arguments(parser: ArgumentParser) -> None:
    add_images(parser)
    add_output(parser, "FOLDER", "for the maps and, with --training, kld.csv", kind="folder")
    parser.add_argument("--training", type=Input, metavar="LABELS", help="painted classes; 0 is not painted")
    parser.add_argument(
        "--mask",
        type=Input,
        metavar="FILE",
        help="measure only where this is not 0, or in FILE#SEGMENT (default: all but air and padding)",
    )


def run(arguments: Namespace, session: Session) -> None:
    result = multispectral.texture_maps(
        session.read_images(arguments.images),
        training=io.read_segmentation(arguments.training) if arguments.training else None,
        mask=io.read_mask(arguments.mask) if arguments.mask else None,
        progress=session.progress,
    )
    folder = Path(arguments.output)
    write_into(folder, result.maps)
    session.report(warnings=result.warnings)
    if result.kld:
        write_csv(result.kld.ranking, folder / "kld.csv")
        session.report([result.kld.best])
    session.say(f"Wrote {len(result.maps)} maps to {arguments.output}")
