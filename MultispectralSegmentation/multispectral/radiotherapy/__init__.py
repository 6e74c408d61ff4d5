"""From an outlined tumour to target volumes on the planning CT.

Alignment and DICOM export lie in other folders, and are offered here too as steps of the same path.
"""

from ..base.lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        ".io.dicom.seg": "write_dicom_seg",
        "margins": "Barrier Margin margin",
        ".alignment.registration": "Registration register",
        ".io.dicom.rtstruct": "write_rtstruct",
        ".image.structures": "Structure as_segmentation structures_of",
        ".io.dicom.export": "Export",
        ".io.dicom.synthetic": "write_ct_series",
        "targets": "Targets bone_barriers bone_from_ct plan_targets unite",
        ".io.transforms": "read_transform write_transform",
        ".image.resampling": "moved resampled",
    },
)
