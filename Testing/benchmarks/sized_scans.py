"""Real scans brought to the sizes that `scaling.py` times, each with a lesion, a seed and strokes."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from simulated_user import Lesion

import multispectral as ms
from multispectral.image.grid import bounding_box
from multispectral.image.resampling import resample_image, resample_labels

PATIENT = "gliomas_with_skull/TCGA-DU-6401"
SEQUENCES = ("flair", "t1ce", "t1")
CT_SHAPE = (600, 512, 512)


@dataclass(frozen=True)
class Case:
    """A folder of files. The last image is also there as `moved`, a few millimetres off."""

    folder: Path
    names: tuple[str, ...]
    ending: str = ".nii.gz"

    def file(self, name):
        return self.folder / f"{name}{self.ending}"

    @property
    def images(self):
        return [self.file(name) for name in self.names]

    @property
    def seed(self):
        return json.loads((self.folder / "seed.json").read_text())


def strokes_on(lesion):
    """On the three planes through its deepest point: 1 is well inside it, and 2 a ring 4-8 mm outside."""
    spacing = lesion.grid.spacing
    box = bounding_box(lesion.array, np.ceil(10 / spacing))
    inside = lesion.array[box]
    depth, away = (ndimage.distance_transform_edt(side, spacing) for side in (inside, ~inside))
    centre = np.unravel_index(depth.argmax(), depth.shape)
    planes = sum(index == at for index, at in zip(np.indices(depth.shape), centre, strict=True)) > 0
    strokes = np.zeros(lesion.grid.shape, np.uint8)
    strokes[box] = planes * ((depth > 0.4 * depth.max()) + 2 * ((away > 4) & (away < 8)))
    return ms.Volume(strokes, lesion.grid), lesion.grid.crop(box).to_ras(centre).tolist()


def save(case, images, lesion):
    case.folder.mkdir(parents=True, exist_ok=True)
    strokes, seed = strokes_on(lesion)
    shift = np.eye(4)
    shift[:3, 3] = 4, -3, 5 * (len(lesion.grid.axes) == 3)
    moved = replace(images[-1], grid=ms.Grid(lesion.grid.shape, shift @ lesion.grid.ijk_to_ras))
    volumes = [*images, moved, strokes, replace(lesion, array=lesion.array.astype(np.uint8))]
    for name, volume in zip([*case.names, "moved", "strokes", "lesion"], volumes, strict=True):
        ms.write_volume(volume, case.file(name))
    (case.folder / "seed.json").write_text(json.dumps(seed))
    return case


def glioma(data, folder, grid_for, ending=".nii.gz", channels=3):
    """A head with its skull, on another grid. Channels after the third are noisy blends of the three."""
    images = [ms.read_volume(data / PATIENT / f"{name}.nii.gz") for name in SEQUENCES]
    drawn = ms.read_mask(data / PATIENT / "seg.nii.gz")
    drawn = replace(drawn, array=Lesion.largest(drawn.grid, drawn.array).mask)
    grid, random = grid_for(drawn), np.random.default_rng(0)
    arrays = [np.nan_to_num(resample_image(image, grid) * np.float32(8)).astype(np.int16) for image in images]
    while len(arrays) < channels:
        first, second = (arrays[index] for index in random.choice(3, 2, replace=False))
        noise = 1 + 0.05 * random.standard_normal(grid.shape, np.float32)
        arrays.append((np.sqrt(first * second.astype(np.float32)) * noise).astype(np.int16))
    case = Case(folder, (*SEQUENCES, *(f"blend{number}" for number in range(channels - 3))), ending)
    lesion = ms.Volume(resample_labels(drawn, grid), grid)
    return save(case, [ms.Volume(array, grid) for array in arrays], lesion)


def one_slice(data, folder, **options):
    def largest_slice(lesion):
        k = np.count_nonzero(lesion.array, axis=(1, 2)).argmax()
        return lesion.grid.crop(np.s_[k : k + 1, :, :])

    return glioma(data, folder, largest_slice, **options)


def head(data, folder, times=1, **options):
    """At 1 mm, or with so many `times` the voxels."""

    def finer(lesion):
        steps = times ** (-1 / 3) / lesion.grid.spacing
        return lesion.grid.subgrid((steps - 1) / 2, steps, np.rint(lesion.grid.shape / steps))

    return glioma(data, folder, finer, **options)


def body_ct(data, folder, ending=".nii.gz"):
    """One side of a chest with a lung tumour, mirrored until it fills a trunk, with skin and air around."""
    source = data / "dicom" / "ct_with_rtstruct"
    ct, drawn = ms.read_volume(source / "image"), ms.read_mask(source / "mask.nii.gz")
    side = ct.grid.subgrid((-1 / 3, 0, 0), (1 / 3, 1, 1), np.multiply(ct.grid.shape, (3, 1, 1)))
    before = np.array([210, 150, 60])
    widths = np.transpose([before, np.subtract(CT_SHAPE, side.shape) - before])
    grid = side.subgrid(-before, 1, CT_SHAPE)
    voxels = np.pad(resample_image(ct, side).astype(np.int16), widths, "reflect")
    j, i = np.indices(CT_SHAPE[1:]) - 255.5
    radius = np.hypot(j / 150, i / 215)
    for beyond, hounsfield in ((0.88, 45), (0.93, -100), (0.99, 20), (1, -1000)):  # muscle, fat, skin, air
        voxels[:, radius > beyond] = hounsfield
    random = np.random.default_rng(0)
    for plane in voxels:
        plane += np.rint(12 * random.standard_normal(plane.shape, np.float32)).astype(np.int16)
    lesion = ms.Volume(np.pad(resample_labels(drawn, side), widths), grid)
    return save(Case(folder, ("ct",), ending), [ms.Volume(voxels, grid)], lesion)
