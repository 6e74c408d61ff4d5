"""Settings of the checks that jobs make on their inputs."""

from dataclasses import dataclass

from .base import Settings, option


@dataclass(frozen=True, kw_only=True)
class PatientSettings(Settings):
    """Of every job that takes more than one input."""

    same_patient: bool = option(
        False, "the inputs are of one patient, though their DICOM IDs or names differ"
    )


@dataclass(frozen=True, kw_only=True)
class ChannelSettings(PatientSettings):
    """Of every job that takes several images."""

    align: str = option(
        "auto",
        "auto aligns images of a head that lie over 2 mm off the first; off keeps them where they are",
        words=("auto", "off"),
    )


@dataclass(frozen=True, kw_only=True)
class RegisterSettings(PatientSettings):
    """The keywords of `register`."""

    keep_doubtful: bool = option(False, "give the best fit with a warning, even if it cannot be trusted")


@dataclass(frozen=True, kw_only=True)
class PlaceSettings(PatientSettings):
    """Of the jobs that check where a structure lies."""

    anywhere: bool = option(False, "accept a structure that lies in air, or mostly beyond the image")
