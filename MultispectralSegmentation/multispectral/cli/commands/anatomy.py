"""Find the brain, hemispheres, cerebellum, brainstem, ventricles, falx and tentorium in a scan of a head.

It takes T1, T1c, T2, FLAIR or CT, with or without the skull. The segments overlap, so write a .seg.nrrd.

example:
  multispectral anatomy t1.nii.gz -o anatomy.seg.nrrd
"""

from argparse import ArgumentParser, Namespace

import multispectral

from ...batch.session import Session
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
    multispectral.write_segmentation(anatomy.segmentation, arguments.output)
    session.report([anatomy.segmentation.volumes()], anatomy.warnings)
