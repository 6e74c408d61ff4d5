"""A job's input nodes, copied out of the scene."""

from collections.abc import Sequence
from dataclasses import replace

import slicer
from slicer.i18n import tr as _

from multispectral.errors import InputError
from multispectral.limits import check_channels
from multispectral.volume import Volume
from MultispectralSlicer.frame import Frame
from MultispectralSlicer.segments import readSegment
from MultispectralSlicer.store import Channel, SegmentChoice
from MultispectralSlicer.volumes import readVolume

Volumes = Sequence["slicer.vtkMRMLScalarVolumeNode | tuple[slicer.vtkMRMLScalarVolumeNode, str | None]"]
"""Nodes, whose roles are guessed from their names, or (node, role) pairs."""


class Inputs:
    """The channels and the mask in the first volume's frame, and the `nodes` that they came from."""

    def __init__(self, volumes: Volumes, mask: SegmentChoice | None = None) -> None:
        check_channels(len(volumes))
        channels = [Channel(*item) if isinstance(item, tuple) else Channel.guessed(item) for item in volumes]
        self.nodes = [channel.node for channel in channels]
        if None in self.nodes:
            raise InputError(_("One of the volumes is None."))
        self.frame = Frame(channels[0].node)
        images = [readVolume(node, self.frame, role) for node, role in channels]
        roles = [image.role for image in images]
        # Names go into tables and class files: a role is short, and never holds a patient's name.
        self.images = [
            replace(image, name=image.role) if image.role and roles.count(image.role) == 1 else image
            for image in images
        ]
        self.mask = self.segment(mask)

    def segment(self, choice: SegmentChoice | None) -> Volume | None:
        if choice is None:
            return None
        node, segmentId = choice
        self.uses(node)
        return readSegment(node, segmentId, self.frame)

    def uses(self, node: "slicer.vtkMRMLNode") -> None:
        if node not in self.nodes:
            self.nodes.append(node)
