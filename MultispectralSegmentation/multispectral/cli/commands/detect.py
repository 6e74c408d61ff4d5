"""Outline a lesion from a point inside it, a box around it or strokes.
Points are RAS millimetres, as Slicer shows them.

example:
  multispectral detect t1.nii.gz t1c.nii.gz t2.nii.gz flair.nii.gz -o gtv.seg.nrrd \\
      --seed 32 18 18 --target core
"""

from argparse import ArgumentParser, Namespace

import multispectral

from ...base.errors import InputError
from ...batch.session import Session
from ...io.guard import Input
from ...settings.detect import DetectSettings
from ..arguments import add_images, add_output, add_points, add_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_images(parser)
    add_output(parser, "MASK", "the lesion: 1 inside and 0 outside, or its parts")
    add_points(parser, "--seed", "a point in the lesion; repeat it to add more", dest="seeds")
    add_points(parser, "--exclude", "a point outside the lesion; may be repeated", dest="exclusions")
    add_points(
        parser,
        "--box",
        "two opposite corners of a rectangle around the lesion in one slice, or of a 3D box",
        dest="box",
        count=2,
    )
    parser.add_argument(
        "--marks",
        type=Input,
        metavar="LABELS",
        help="scribbles, lassos or brush strokes: 1 inside and 2 outside",
    )
    add_settings(parser, DetectSettings, window="MM", percent_of_max="P")
    add_output(parser, "FILE", "the fuzzy classes (for fcm-regions)", option="--class-map")
    add_output(parser, "FILE", "the gradient regions (for fcm-regions)", option="--region-map")


def run(arguments: Namespace, session: Session) -> None:
    from ...batch.detections import without_lone_seeds

    corners = [corner for box in arguments.box for corner in (box[:3], box[3:])]
    settings = session.settings(
        DetectSettings, seeds=arguments.seeds, exclusions=arguments.exclusions, box=corners
    )
    maps = {"classes": arguments.class_map, "regions": arguments.region_map}
    if any(maps.values()) and settings.method != "fcm-regions":
        raise InputError("--class-map and --region-map need --method fcm-regions.")
    first = arguments.images[0]
    painted = arguments.marks and session.read_ahead(multispectral.read_segmentation, arguments.marks, first)
    images = session.read_images(arguments.images)
    marks = painted.result().labels if painted else None
    result = multispectral.detect(images, settings, marks=marks, progress=session.progress)
    lesion = without_lone_seeds(result, settings.seeds) if session.in_cohort else result.segmentation
    multispectral.write_segmentation(lesion, arguments.output)
    for kind, path in maps.items():
        if path:
            multispectral.write_volume(result.maps[kind], path)
    session.report_roles(result.roles)
    session.report(result.tables, result.warnings)
