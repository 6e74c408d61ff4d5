"""Find tissue classes in co-registered images, without training. In a brain: CSF, grey and white matter.

example:
  multispectral cluster t1.nii.gz t2.nii.gz flair=scan3.nrrd -o tissues.seg.nrrd
"""

from argparse import ArgumentParser, Namespace

import multispectral

from ...batch.session import Session
from ...settings.cluster import ClusterSettings
from ..labelling import (
    add_labelling_arguments,
    add_labelling_settings,
    labelling_settings,
    read_labelling_inputs,
    write_classification,
)


def add_arguments(parser: ArgumentParser) -> None:
    add_labelling_arguments(parser)
    add_labelling_settings(parser, ClusterSettings)


def run(arguments: Namespace, session: Session) -> None:
    settings = labelling_settings(session, ClusterSettings)
    images, mask = read_labelling_inputs(arguments, session)
    result = multispectral.cluster(images, settings, mask=mask, progress=session.progress)
    write_classification(result, arguments, session)
