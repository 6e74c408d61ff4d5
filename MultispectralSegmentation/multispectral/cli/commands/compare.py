"""Measure, for each label, how well two label files agree.

examples:
  multispectral compare result.seg.nrrd truth.nii.gz
  multispectral compare lesion.nii.gz "truth.nii.gz#1,4" --pairing merged --json
  multispectral compare lesion.nii.gz plan.dcm#GTV
"""

import json
import math
from argparse import ArgumentParser, Namespace

import multispectral

from ...batch.session import Session
from ...io.guard import Input
from ...io.paths import is_dicom, split_choice, takes_grid_of_image
from ...settings.compare import CompareSettings
from ..arguments import add_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "first", type=Input, metavar="LABELS", help="the file on whose grid overlap is counted"
    )
    parser.add_argument("second", type=Input, metavar="LABELS", help="the other file, on any grid")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_settings(parser, CompareSettings, tolerance="MM")


def run(arguments: Namespace, session: Session) -> None:
    from ...io.structures import read_merged

    settings = session.settings(CompareSettings)
    read = read_merged if settings.pairing == "merged" else multispectral.read_segmentation
    # Contours whose series is absent are drawn on the grid of the other file.
    given = [arguments.first, arguments.second]
    leader, follower = sorted(given, key=lambda path: is_dicom(split_choice(path)[0]))
    ahead = session.read_ahead(read, leader)
    other = read(follower, like=ahead.result() if takes_grid_of_image(follower) else None)
    first, second = (ahead.result(), other) if leader is arguments.first else (other, ahead.result())
    session.labels, session.reference = first, second
    table = multispectral.compare(first, second, settings, progress=session.progress)
    if arguments.json:
        labels = [{key: _or_null(value) for key, value in row._asdict().items()} for row in table.rows]
        session.say(json.dumps({"settings": settings.to_dict(), "labels": labels}, indent=2))
    else:
        session.report([table], [] if table.rows else [f"Neither {first} nor {second} holds a label."])


def _or_null(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value
