"""Find the brain, hemispheres, cerebellum, brainstem, ventricles, falx and tentorium in a scan of a head.

It takes T1, T1c, T2, FLAIR or CT, with or without the skull. Only a .seg.nrrd keeps the overlaps.

example:
  multispectral anatomy t1.nii.gz -o anatomy.seg.nrrd
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import multispectral

from ...batch.session import Session
from ...io.paths import extension
from ...settings.inputs import ChannelSettings
from ..arguments import add_images, add_output, add_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_images(parser)
    add_output(parser, "SEGMENTATION", "the parts of the head")
    add_settings(parser, ChannelSettings)


def run(arguments: Namespace, session: Session) -> None:
    settings = session.settings(ChannelSettings)
    images = session.read_images(arguments.images)
    anatomy = multispectral.find_anatomy(images, settings, progress=session.progress)
    parts = anatomy.segmentation
    if extension(Path(arguments.output)) != ".seg.nrrd":
        # The table is the label file's only legend, so it must tell what each label has kept.
        parts = parts.merged()
        parts = replace(
            parts, segments=[replace(parts.segments[0], name="Rest of the brain"), *parts.segments[1:]]
        )
    multispectral.write_segmentation(parts, arguments.output)
    session.report([parts.volumes()], anatomy.warnings)
