"""Outline a lesion from a point inside it. Points are RAS millimetres, as Slicer shows them.

example:
  multispectral detect t1.nii.gz t1c.nii.gz t2.nii.gz flair.nii.gz -o gtv.seg.nrrd \\
      --seed 32 18 18 --target core
"""

from argparse import ArgumentParser, Namespace

import multispectral

from ...base.errors import InputError
from ...batch.session import Session
from ...settings.detect import DetectSettings
from ..arguments import add_images, add_output, add_points, add_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_images(parser)
    add_output(parser, "MASK", "the lesion: 1 inside and 0 outside")
    add_points(parser, "--seed", "a point in the lesion; repeat it to add more", dest="seeds", required=True)
    add_points(parser, "--exclude", "a point outside the lesion; may be repeated", dest="exclusions")
    add_settings(parser, DetectSettings, window="MM")
    add_output(parser, "FILE", "the fuzzy classes (for fcm-regions)", option="--class-map")
    add_output(parser, "FILE", "the gradient regions (for fcm-regions)", option="--region-map")


def run(arguments: Namespace, session: Session) -> None:
    settings = session.settings(DetectSettings, seeds=arguments.seeds, exclusions=arguments.exclusions)
    maps = {"classes": arguments.class_map, "regions": arguments.region_map}
    if any(maps.values()) and settings.method != "fcm-regions":
        raise InputError("--class-map and --region-map need --method fcm-regions.")
    result = multispectral.detect(session.read_images(arguments.images), settings, progress=session.progress)
    name = "Tumour core" if settings.target == "core" else "Lesion"
    multispectral.write_segmentation(
        multispectral.Segmentation.from_mask(result.mask, name), arguments.output
    )
    for kind, path in maps.items():
        if path:
            multispectral.write_volume(result.maps[kind], path)
    session.report(result.tables, result.warnings)
