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
from ...settings.inputs import ChannelSettings
from ..arguments import add_images, add_output, add_settings
from ..labelling import read_labelling_inputs, write_into


def add_arguments(parser: ArgumentParser) -> None:
    add_images(parser)
    add_output(parser, "FOLDER", "for the maps and, with --training, kld.csv", kind="folder")
    parser.add_argument("--training", type=Input, metavar="LABELS", help="painted classes; 0 is not painted")
    parser.add_argument(
        "--mask",
        type=Input,
        metavar="FILE",
        help="measure only in this mask, or in FILE#SEGMENT (default: all but air and padding)",
    )
    add_settings(parser, ChannelSettings)


def run(arguments: Namespace, session: Session) -> None:
    settings, first = session.settings(ChannelSettings), arguments.images[0]
    training = arguments.training and session.read_ahead(io.read_segmentation, arguments.training, first)
    images, mask = read_labelling_inputs(arguments, session)
    result = multispectral.texture_maps(
        images,
        settings,
        training=training.result() if training else None,
        mask=mask,
        progress=session.progress,
    )
    folder = Path(arguments.output)
    write_into(folder, result.maps)
    session.report(warnings=result.warnings)
    if result.kld:
        write_csv(result.kld.ranking, folder / "kld.csv")
        session.report([result.kld.best])
    session.say(f"Wrote {len(result.maps)} maps to {arguments.output}")
