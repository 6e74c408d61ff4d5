"""DICOM: reading image series, and writing structures that refer to them."""
