"""From an outlined tumour to target volumes on the planning CT: alignment, margins and DICOM export."""

from ..lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "bone": "bone_from_ct",
        "dicom_seg": "write_dicom_seg",
        "margins": "Barrier Margin margin",
        "registration": "Registration register",
        "rtstruct": "write_rtstruct",
        "structures": "Structure as_segmentation structures_of",
        "export": "Export",
        "synthetic": "write_ct_series",
        "targets": "Targets bone_barriers plan_targets unite",
        "transforms": "moved read_transform resampled write_transform",
    },
)
