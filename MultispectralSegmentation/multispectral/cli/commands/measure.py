"""Measure each segment: volume, diameters, what the images show in it, and its change since a baseline.

examples:
  multispectral measure gtv.seg.nrrd t1c.nii.gz adc.nii.gz --lesions
  multispectral measure "plan.dcm#GTV" pet_dicom/ --json
  multispectral measure june.nii.gz --baseline march.nii.gz --transform march_to_june.tfm
"""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace

import multispectral

from ...batch.session import Session
from ...io.guard import Input
from ...settings.measure import MeasureSettings
from ..arguments import add_settings, named_input


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", type=Input, metavar="LABELS", help="the segments, or FILE#SEGMENT,...")
    parser.add_argument(
        "images",
        nargs="*",
        default=[],
        type=named_input,
        metavar="IMAGE",
        help="[NAME=]PATH of an image to measure within each segment. PET from DICOM is given in SUV",
    )
    parser.add_argument("--baseline", type=Input, metavar="LABELS", help="earlier segments to compare with")
    parser.add_argument(
        "--transform",
        type=Input,
        metavar="TRANSFORM",
        help="moves the baseline to LABELS, as `register BASELINE_IMAGE IMAGE` found",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    add_settings(parser, MeasureSettings, percent_of_max="P", pair_within="MM")


def run(arguments: Namespace, session: Session) -> None:
    from ...workflows.measure import measure

    settings, read = session.settings(MeasureSettings), multispectral.read_segmentation
    labels = session.read_ahead(read, arguments.labels, like=next(iter(arguments.images), None))
    baseline = session.read_ahead(read, arguments.baseline) if arguments.baseline else None
    transform = None
    if arguments.transform:
        from ...io.transforms import load_transform

        transform = load_transform(arguments.transform)
    # A file's own name differs from case to case, and would split a cohort's column.
    images = [
        replace(image, name=source.name or image.role or "image")
        for source, image in zip(
            arguments.images, session.read_images(arguments.images) if arguments.images else [], strict=True
        )
    ]
    session.labels = labels.result()
    result = measure(
        session.labels,
        images,
        settings,
        baseline=baseline.result() if baseline else None,
        transform=transform,
        progress=session.progress,
    )
    session.main_table = result.wide_table
    session.report([] if arguments.json else result.tables, result.warnings)
    if arguments.json:
        session.tables.clear()
        session.say(json.dumps({"settings": settings.to_dict()} | result.to_dict(), indent=2))
