"""Find tissue classes in co-registered images, without training.

example:
  multispectral cluster t1.nii.gz t2.nii.gz flair=scan3.nrrd -o tissues.seg.nrrd --classes 4
"""

from argparse import ArgumentParser, Namespace

import multispectral

from ...batch.session import Session
from ...settings.cluster import ClusterSettings
from ..arguments import add_settings
from ..labelling import add_labelling_arguments, read_labelling_inputs, write_classification


def add_arguments(parser: ArgumentParser) -> None:
    add_labelling_arguments(parser)
    add_settings(parser, ClusterSettings)


def run(arguments: Namespace, session: Session) -> None:
    settings = session.settings(ClusterSettings)
    images, mask = read_labelling_inputs(arguments, session)
    result = multispectral.cluster(images, settings, mask=mask, progress=session.progress)
    write_classification(result, arguments, session)
