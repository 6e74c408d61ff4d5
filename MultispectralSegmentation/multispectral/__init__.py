"""Segmentation of co-registered medical images. Research software, not a medical device.

Names load on first use, because Slicer imports this package while it starts.
"""

from .base.lazy import lazy_exports

__version__ = "0.1.0"

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "base.errors": "Cancelled InputError",
        "image.grid": "Grid",
        "image.identity": "DifferentPatients",
        "image.volume": "Volume",
        "image.segmentation": "Segment Segmentation",
        "base.tables": "Table",
        "io": "read_mask read_segmentation read_volume write_segmentation write_volume write_volumes",
        "phantom": "make_phantom",
        "measures.agreement": "compare",
        "tissue.classes": "ClassTree read_classes write_classes",
        "settings.cluster": "ClusterSettings",
        "settings.classify": "ClassifySettings",
        "settings.compare": "CompareSettings",
        "settings.detect": "DetectSettings",
        "settings.margin": "MarginSettings",
        "settings.measure": "MeasureSettings",
        "settings.inputs": "ChannelSettings",
        "settings.targets": "GuidelineSettings TargetSettings",
        "anatomy": "Anatomy",
        "workflows.anatomy": "find_anatomy",
        "workflows.targets": "make_targets",
        "workflows.measure": "Measurement measure",
        "tissue.labelling": "Classification",
        "workflows.cluster": "cluster",
        "workflows.classify": "classify",
        "workflows.texture": "TextureMaps texture_maps",
        "workflows.detect": "Detection LesionDetector detect",
        "radiotherapy": "Barrier Structure margin plan_targets register write_dicom_seg write_rtstruct",
    },
)
