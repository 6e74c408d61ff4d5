"""Files in and out: NIfTI, NRRD, MetaImage, PNG, TIFF and DICOM, with the geometry that Slicer reads."""

from ..base.lazy import lazy_exports

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "reading": "read_mask read_segmentation read_volume",
        "writing": "write_segmentation write_volume write_volumes",
    },
)
