"""Reading structures that were drawn slice by slice: RT Structure Sets and DICOM Segmentations."""
