"""The inputs and outputs that `cluster` and `classify` share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import field, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .. import io
from ..io.guard import Input
from ..io.paths import file_name
from ..settings.labelling import LabellingSettings
from .arguments import add_images, add_output, add_settings

if TYPE_CHECKING:
    from ..batch.session import Session
    from ..image.volume import Volume
    from ..tissue.labelling import Classification

AnySettings = TypeVar("AnySettings", bound=LabellingSettings)

_MASK_WORDS = LabellingSettings.options()["mask"].words


def add_labelling_settings(parser: ArgumentParser, settings: type[LabellingSettings]) -> None:
    add_settings(parser, _without_mask_option(settings))


def labelling_settings(session: Session, settings: type[AnySettings]) -> AnySettings:
    mask = session.arguments.mask
    return session.settings(_without_mask_option(settings), mask=mask if mask in _MASK_WORDS else "auto")


def _without_mask_option(settings: type[AnySettings]) -> type[AnySettings]:
    """`--mask` takes a file too, so it is declared by hand."""
    fields = [("mask", str, field(default="auto"))]
    return make_dataclass(settings.__name__, fields, bases=(settings,), frozen=True, kw_only=True)


def add_labelling_arguments(parser: ArgumentParser) -> None:
    add_images(parser)
    add_output(parser, "LABELS", "the labels, 0 outside the mask; .seg.nrrd keeps names and colours")
    parser.add_argument(
        "--mask",
        type=lambda text: text if text in _MASK_WORDS else Input(text),
        metavar="brain|all|FILE",
        help="label only in the brain, in all but air and padding, or in this mask or FILE#SEGMENT "
        "(default: the brain of a head MR, and else all)",
    )
    add_output(
        parser,
        "FILE",
        "a probability volume for each class; .seq.nrrd opens in Slicer",
        option="--posteriors",
    )
    add_output(parser, "FILE", "a map of how unsure each label is", option="--uncertainty")
    add_output(
        parser,
        "FILE",
        "the classes as .json, for classify --load-classes",
        option="--save-classes",
        kind="file",
        extensions=(".json",),
    )
    add_output(parser, "FOLDER", "the bias field of each image", option="--bias-fields", kind="folder")
    add_output(parser, "FOLDER", "each image without its bias field", option="--corrected", kind="folder")


def read_labelling_inputs(arguments: Namespace, session: Session) -> tuple[list[Volume], Volume | None]:
    """The images and the mask."""
    is_file = isinstance(arguments.mask, Input)
    mask = session.read_ahead(io.read_mask, arguments.mask, arguments.images[0]) if is_file else None
    return session.read_images(arguments.images), mask.result() if mask else None


def write_classification(result: Classification, arguments: Namespace, session: Session) -> None:
    io.write_segmentation(result.segmentation, arguments.output)
    if arguments.posteriors:
        io.write_volumes(result.posteriors(), arguments.posteriors)
    if arguments.uncertainty:
        io.write_volume(result.uncertainty(), arguments.uncertainty)
    if arguments.save_classes:
        from ..tissue.classes import write_classes

        write_classes(result.classes, Path(arguments.save_classes))
    if arguments.bias_fields:
        write_into(Path(arguments.bias_fields), result.bias_fields())
    if arguments.corrected:
        write_into(Path(arguments.corrected), result.corrected())
    if (arguments.bias_fields or arguments.corrected) and not result.bias_fields():
        session.report(
            warnings=["No image was bias-corrected, so no fields or corrected images were written."]
        )
    session.report([table for table in result.tables.values() if table.printed], result.warnings)


def write_into(folder: Path, volumes: Sequence[Volume]) -> None:
    """Each volume under its own name, as NRRD, which holds any grid."""
    taken = set()
    for number, volume in enumerate(volumes, 1):
        name = file_name(volume.name) or str(number)
        while name.casefold() in taken:  # some file systems ignore case
            name += f"_{number}"
        taken.add(name.casefold())
        io.write_volume(volume, folder / f"{name}.nrrd")
