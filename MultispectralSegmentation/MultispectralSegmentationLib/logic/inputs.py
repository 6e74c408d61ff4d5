"""A job's input nodes, copied out of the scene."""

from dataclasses import replace

import slicer

from multispectral.image.volume import Volume
from MultispectralSlicer.scene.frame import Frame
from MultispectralSlicer.scene.segments import readSegment
from MultispectralSlicer.scene.store import AnySegment, Volumes, asChannels, asSegment
from MultispectralSlicer.scene.volumes import readVolume


class Inputs:
    """The channels and the mask in the first volume's frame, and the `nodes` that they came from."""

    def __init__(self, volumes: Volumes, mask: AnySegment | None = None) -> None:
        channels = asChannels(volumes)
        self.nodes = [channel.node for channel in channels]
        self.frame = Frame(channels[0].node)
        images = [readVolume(node, self.frame, role) for node, role in channels]
        roles = [image.role for image in images]
        # Names go into tables and class files: a role is short, and never holds a patient's name.
        self.images = [
            replace(image, name=image.role) if image.role and roles.count(image.role) == 1 else image
            for image in images
        ]
        self.mask = self.segment(mask)

    def segment(self, choice: AnySegment | None) -> Volume | None:
        if choice is None:
            return None
        node, segmentId = asSegment(choice)
        self.uses(node)
        return readSegment(node, segmentId, self.frame)

    def uses(self, node: "slicer.vtkMRMLNode") -> None:
        if node not in self.nodes:
            self.nodes.append(node)
