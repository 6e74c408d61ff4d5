"""How large an outline is, as it stands after any edits."""

from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _

from multispectral.base.cache import Cache
from multispectral.image.volume import Volume
from MultispectralSlicer.scene.changes import segmentState
from MultispectralSlicer.scene.frame import movedVolume
from MultispectralSlicer.scene.store import SegmentChoice

from .records import presentLabels

if TYPE_CHECKING:
    from multispectral.measures.sizes import Size


class Sizes(Cache):
    def of(self, segments: list[SegmentChoice]) -> "Size":
        """Of segments of one segmentation together."""
        state = [(segment, segmentState(segment)) for segment in segments]
        return self.get("size", state, lambda: _size(segments[0].node, [item.segmentId for item in segments]))


def sizeText(size: "Size") -> str:
    text = _("{size.volume_ml:.2f} mL, longest diameter {size.diameter_mm:.1f} mm")
    if size.axial_long_mm > 0:
        text += _(
            ", axial {size.axial_long_mm:.1f} \N{MULTIPLICATION SIGN} {size.axial_perpendicular_mm:.1f} mm"
        )
    if size.lesion_count > 1:
        text += _(", in {size.lesion_count} pieces")
    return text.format(size=size)


def _size(node: "slicer.vtkMRMLSegmentationNode", ids: list[str]) -> "Size":
    from multispectral.measures.sizes import Lesions, Size

    labels = presentLabels(node, ids)
    if labels is None:
        return Size()
    lesions = Lesions(movedVolume(Volume(labels.array > 0, labels.grid), node, None, interpolate=False))
    return lesions.size(lesions.all)
