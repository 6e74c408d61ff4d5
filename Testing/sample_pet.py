"""The header of a PET series whose SUV can be worked out by hand."""

from pydicom import Dataset
from pydicom.uid import PositronEmissionTomographyImageStorage

# 70 kg, and half of 350 MBq left after one half-life.
SUV_PER_BQ = 70_000 / 175e6


def pet_attributes(**changes):
    values = {
        "SOPClassUID": PositronEmissionTomographyImageStorage, "Modality": "PT", "Units": "BQML",
        "CorrectedImage": ["DECY", "ATTN"], "DecayCorrection": "START", "PatientWeight": 70,
        "SeriesDate": "20200301", "SeriesTime": "113000", "AcquisitionDate": "20200301",
        "AcquisitionTime": "113000", "RadiopharmaceuticalStartTime": "094000",
        "RadionuclideTotalDose": 350e6, "RadionuclideHalfLife": 6600,
    } | changes  # fmt: skip
    injection = Dataset()
    injection.update({name: values.pop(name) for name in list(values) if name.startswith("Radio")})
    return values | {"RadiopharmaceuticalInformationSequence": [injection]}
