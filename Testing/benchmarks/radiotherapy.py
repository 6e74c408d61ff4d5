"""Margins and export: accuracy against known answers, and speed beside Slicer's Margin."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pydicom
from common import dice, print_table, run_parts, timed
from scipy import ndimage

from multispectral import Grid, MarginSettings, Volume, make_phantom, read_mask
from multispectral import radiotherapy as rt
from multispectral.image.resampling import resample_image, resample_labels
from multispectral.io.dicom.series import find_series
from multispectral.phantom import CORE, Tissue

# BrainWeb's classes: air, CSF, grey, white, fat, muscle, skin, skull, glia, connective tissue.


def centred_grid(shape, spacing):
    """Both in array order. A voxel centre lies at the origin."""
    matrix = np.diag([*np.multiply(spacing[::-1], [-1, -1, 1]), 1.0])
    matrix[:3, 3] = -matrix[:3, :3] @ (np.array(shape[::-1]) // 2)
    return Grid(shape, matrix)


def coordinates(grid):
    return np.moveaxis(grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)


def slicer_margin(mask, mm):
    import slicer
    from vtk import vtkImageData
    from vtk.util.numpy_support import numpy_to_vtk

    image = vtkImageData()
    image.SetDimensions(mask.grid.shape[::-1])
    image.SetSpacing(mask.grid.spacing[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(mask.array.ravel(), deep=True))

    def run():
        effect = slicer.vtkITKImageMargin()
        effect.SetInputData(image)
        effect.CalculateMarginInMMOn()
        effect.SetOuterMarginMM(mm)
        effect.Update()

    return timed(run, 2)[1]


def speed(data):
    """A 20 mm margin round the phantom's tumour, and export, on 512 x 512 x 150 voxels."""
    phantom, rows = make_phantom(1.0), []
    for spacing in ((2, 0.98, 0.98), (1.25, 0.6, 0.6)):
        grid = centred_grid((150, 512, 512), spacing)
        ct = Volume(np.nan_to_num(resample_image(phantom.ct, grid), nan=-1000).astype(np.int16), grid)
        gtv, falx, fluid = (
            Volume(resample_labels(mask, grid).astype(np.uint8), grid)
            for mask in (phantom.mask(*CORE), phantom.falx, phantom.mask(Tissue.CSF))
        )
        walls = [rt.Barrier(falx), rt.Barrier(rt.bone_from_ct(ct))]
        voxels, peer = " x ".join(map(str, spacing[::-1])), slicer_margin(gtv, 20)
        for name, barriers in (
            ("no barrier", []),
            ("falx and bone", walls),
            ("also 5 mm into fluid", [*walls, rt.Barrier(fluid, 5)]),
        ):
            seconds = timed(lambda b=barriers, g=gtv: rt.margin(g, MarginSettings(mm=20), barriers=b), 3)[1]
            rows.append((voxels, f"Margin, {name}", seconds, peer, f"{peer / seconds:.1f}x"))
        rows += [(voxels, name, seconds, "", "") for name, seconds in chain_seconds(ct, gtv, falx)]
    print_table(("Voxels (mm)", "Step", "Seconds", "vtkITKImageMargin", "Ratio"), rows)


def chain_seconds(ct, gtv, falx):
    targets, seconds = timed(lambda: rt.plan_targets(ct, [gtv], barriers=[rt.Barrier(falx)]), 2)
    yield "GTV, bone, CTV and PTV", seconds
    with tempfile.TemporaryDirectory() as folder:
        files = rt.write_ct_series(ct, folder)
        for name, write in (("RTSTRUCT", rt.write_rtstruct), ("DICOM SEG", rt.write_dicom_seg)):
            yield (
                f"{name} of the three",
                timed(lambda w=write: w(targets.structures, files, Path(folder, "out")))[1],
            )


def margins(data):
    """The worst misplacement of a 30 mm margin from a point, round a thin wall and round a ball."""
    rows = []
    for spacing in ((1, 1, 1), (3, 1, 1), (2, 1.2, 0.7)):
        grid = centred_grid(tuple(int(66 / step) | 1 for step in spacing), spacing)
        point = Volume(np.abs(coordinates(grid)).sum(axis=0) < 1e-6, grid)
        for name, cases in (("Wall's edge", wall_cases), ("Ball", ball_cases)):
            worst = np.zeros(2)
            for blocked, hidden, path in cases(grid):
                grown = rt.margin(point, MarginSettings(mm=30), barriers=[rt.Barrier(Volume(blocked, grid))])
                error = np.abs(path - 30) * (((grown.mask.array > 0) != (path <= 30)) & ~blocked)
                worst = np.maximum(worst, [error[~hidden].max(), error[hidden].max()])
            rows.append((" x ".join(map(str, spacing[::-1])), name, *(worst / max(spacing))))
    print_table(("Voxels (mm)", "Barrier", "In the open (voxels)", "Behind it (voxels)"), rows)


def wall_cases(grid):
    """A wall one voxel thick. The path goes over one or both corners of its last voxel."""
    x, y, z = coordinates(grid)
    for distance in (3, 6, 12):
        for overhang in (0, 6, 12):
            wall_x = round(distance / grid.spacing[2]) * grid.spacing[2]
            edge_y = (round(overhang / grid.spacing[1]) + 0.5) * grid.spacing[1]
            front, back = wall_x - grid.spacing[2] / 2, wall_x + grid.spacing[2] / 2
            hidden = (x > front) & (y * front < edge_y * x)
            beyond = np.where(
                y < edge_y, back - front + np.hypot(x - back, y - edge_y), np.hypot(x - front, y - edge_y)
            )
            around = np.hypot(front, edge_y) + beyond
            path = np.hypot(np.where(hidden, around, np.hypot(x, y)), z)
            yield np.isclose(x, wall_x) & (y < edge_y), hidden, path


def ball_cases(grid):
    """The shortest way round a ball is a tangent, an arc and a tangent."""
    points = coordinates(grid)
    for centre, radius in (((12, 0, 0), 7), ((8, 7, 6), 8), ((0, 9, 5), 5)):
        offsets = points - np.reshape(centre, (3, 1, 1, 1))
        near, far = np.linalg.norm(centre), np.maximum(np.linalg.norm(offsets, axis=0), radius)
        angle = np.arccos(np.clip(-np.tensordot(centre, offsets, 1) / (near * far), -1, 1))
        arc = angle - np.arccos(radius / near) - np.arccos(radius / far)
        around = np.sqrt(near**2 - radius**2) + np.sqrt(far**2 - radius**2) + radius * arc
        yield far == radius, arc > 0, np.where(arc > 0, around, np.linalg.norm(points, axis=0))


def export(data):
    """Real series, read back by plastimatch and checked by dciodvfy."""
    ct, mr = data / "dicom" / "ct_with_rtstruct", data / "dicom" / "mr_oblique" / "t2"
    grid = find_series(mr).grid
    centre = grid.to_ras(np.divide(grid.shape, 2))
    radii = np.linalg.norm(coordinates(grid) - centre[:, None, None, None], axis=0)
    rows = []
    for name, series, mask in (
        ("CT, lung tumour", ct / "image", read_mask(ct / "mask.nii.gz")),
        ("Oblique MR, 20 mm ball", mr, Volume(radii < 10, grid)),
        ("Oblique MR, hollow ball with an island", mr, Volume((radii < 5) | (abs(radii - 16) < 5), grid)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, "rs.dcm"), Path(folder, "seg.dcm")]
            for write, file in zip((rt.write_rtstruct, rt.write_dicom_seg), files, strict=True):
                write([rt.Structure("GTV", mask)], series, file)
            options = ["--referenced-ct", series, "--output-prefix", folder, "--prefix-format", "nrrd"]
            subprocess.run(
                ["plastimatch", "convert", "--input", files[0], *options], check=True, capture_output=True
            )
            read = resample_labels(read_mask(Path(folder, "GTV.nrrd")), mask.grid)
            errors = [
                subprocess.run(["dciodvfy", f], capture_output=True).stderr.count(b"Error") for f in files
            ]
            excess = (
                polygon_ml(files[0], find_series(series).grid) / (mask.array.sum() * mask.grid.voxel_ml) - 1
            )
        rows.append((name, f"{excess:+.2%}", dice(read, mask.array), *errors))
    print_table(("Series", "Polygon volume", "Dice, plastimatch", "Errors, RTSTRUCT", "Errors, SEG"), rows)


def polygon_ml(path, grid):
    contours = pydicom.dcmread(path).ROIContourSequence[0].ContourSequence
    rings = [np.reshape(contour.ContourData, (-1, 3)) for contour in contours]
    areas = [np.linalg.norm(np.cross(ring, np.roll(ring, -1, axis=0)).sum(axis=0)) / 2 for ring in rings]
    return sum(areas) * grid.spacing[0] / 1000


def distances(data):
    """What the package's own distance map is kept for."""
    rows = []
    for shape, spacing in (((155, 240, 240), (1, 1, 1)), ((160, 512, 512), (1, 0.5, 0.5))):
        grid = centred_grid(shape, spacing)
        offsets = np.ogrid[tuple(slice(-(side // 2), side - side // 2) for side in shape)]
        ball = Volume(
            sum((along * step) ** 2 for along, step in zip(offsets, spacing, strict=True)) < 25**2, grid
        )
        for mm in (3, 15):
            grow = partial(rt.margin, ball, MarginSettings(mm=mm))
            ours, our_time = timed(grow, 3)
            with mock.patch("multispectral.radiotherapy.reach.distances_to", by_scipy):
                theirs, their_time = timed(grow, 3)
            assert np.array_equal(ours.mask.array, theirs.mask.array)
            rows.append((" x ".join(map(str, spacing[::-1])), mm, our_time, their_time))
    print_table(("Voxels (mm)", "Margin (mm)", "Seconds", "With scipy's distance transform"), rows)


def by_scipy(source, grid, mm):
    return ndimage.distance_transform_edt(~source, grid.spacing)


if __name__ == "__main__":
    run_parts(__doc__, speed=speed, margins=margins, distances=distances, export=export)
