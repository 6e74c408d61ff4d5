"""Make GTV, CTV and PTV by a guideline, on the planning CT if there is one, and export them.

In a head the CTV stays within the brain, stops at falx and tentorium, and enters the ventricles by 5 mm.

examples:
  multispectral targets gtv.nii.gz --image t1c.nii.gz -o targets.seg.nrrd
  multispectral targets gtv.nii.gz --image t1c/ --planning ct/ -o targets.seg.nrrd --rtstruct plan.dcm
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import multispectral

from ... import radiotherapy
from ...base.errors import InputError
from ...base.progress import part
from ...batch.session import Session
from ...io.guard import Input
from ...io.paths import extension
from ...settings.targets import GuidelineSettings
from ..arguments import add_output, add_settings, named_input
from .margin import add_limits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("gtv", nargs="+", type=Input, metavar="GTV", help="masks whose union is the GTV")
    parser.add_argument(
        "--image", type=named_input, required=True, metavar="IMAGE", help="the scan that the GTV was drawn on"
    )
    parser.add_argument(
        "--planning", type=named_input, metavar="IMAGE", help="the scan that the targets lie on"
    )
    add_output(parser, "SEGMENTATION", "GTV, CTV and PTV, as .seg.nrrd")
    add_output(
        parser, "FOLDER", "for a NIfTI mask of each, such as CTV.nii.gz", option="--masks", kind="folder"
    )
    add_output(parser, "FILE", "a structure set of the planning series", option="--rtstruct", kind="file")
    add_output(
        parser, "SEGMENTATION", "the anatomy that was used, to look at or edit", option="--save-anatomy"
    )
    parser.add_argument("--organs", action="store_true", help="put Brain and Brainstem in the structure set")
    parser.add_argument(
        "--anatomy", type=Input, metavar="SEGMENTATION", help="an anatomy to use, of either scan"
    )
    parser.add_argument("--transform", type=Input, metavar="TRANSFORM", help="from --image to --planning")
    parser.add_argument("--suffix", default="", metavar="TEXT", help="ends the names, as in PTV_6000")
    add_limits(parser)
    add_settings(parser, GuidelineSettings, guideline="NAME", ctv_mm="MM", ptv_mm="MM", ventricles_mm="MM")


def run(arguments: Namespace, session: Session) -> None:
    from ...io.transforms import load_transform

    settings = session.settings(GuidelineSettings)
    if arguments.transform and not arguments.planning:
        raise InputError("--transform needs the planning image: add --planning IMAGE.")
    if arguments.organs and not arguments.rtstruct:
        raise InputError("--organs adds to the structure set: add --rtstruct FILE.")
    for output in filter(None, (arguments.output, arguments.save_anatomy)):
        if extension(Path(output)) != ".seg.nrrd":
            raise InputError(
                f"{output} would hold one label for each voxel, and so hollow shells of structures that lie "
                "within each other. End the name in .seg.nrrd. For NIfTI masks, add --masks FOLDER."
            )
    series = arguments.planning or arguments.image
    read = partial(session.read_ahead, multispectral.read_mask, like=arguments.image)
    gtv_parts, barriers = list(map(read, arguments.gtv)), [(read(path), mm) for path, mm in arguments.barrier]
    inside = arguments.inside and read(arguments.inside)
    anatomy = arguments.anatomy and session.read_ahead(
        multispectral.read_segmentation, arguments.anatomy, series
    )
    images = session.read_images([series, arguments.image] if arguments.planning else [series])
    targets = multispectral.make_targets(
        [mask.result() for mask in gtv_parts],
        images[-1],
        settings,
        planning=images[0] if arguments.planning else None,
        transform=arguments.transform and load_transform(arguments.transform),
        anatomy=anatomy and anatomy.result(),
        barriers=[radiotherapy.Barrier(mask.result(), mm) for mask, mm in barriers],
        inside=inside and inside.result(),
        suffix=arguments.suffix,
        progress=part(session.progress, 0, 0.8),
    )
    multispectral.write_segmentation(targets.segmentation, arguments.output)
    session.report([targets.table], targets.warnings)
    if targets.anatomy is None and (arguments.save_anatomy or arguments.organs):
        raise InputError("--save-anatomy and --organs need a head, and a guideline for brain tumours.")
    if targets.anatomy and arguments.save_anatomy:
        multispectral.write_segmentation(targets.anatomy, arguments.save_anatomy)
    for target in targets.structures if arguments.masks else ():
        multispectral.write_volume(target.mask, Path(arguments.masks, f"{target.name}.nii.gz"))
    if arguments.rtstruct:
        export = multispectral.write_rtstruct(
            targets.cropped + targets.organs * arguments.organs,
            series,
            arguments.rtstruct,
            planning=images[0],
            same_patient=settings.same_patient,
            anywhere=settings.anywhere,
            progress=part(session.progress, 0.8, 1),
        )
        session.report(warnings=export.warnings)
