"""Outlining a lesion, beside Slicer's GrowCut and the published method."""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    BRATS_FILES,
    BRATS_TARGETS,
    brats_cases,
    patients,
    print_table,
    read_brats,
    run_parts,
    timed,
)
from scipy import ndimage
from simulated_user import Lesion

from multispectral import DetectSettings, LesionDetector, Volume, detect, read_mask, read_volume
from multispectral.image.resampling import resample_labels
from multispectral.lesion.window import Window

CLICKS = 3
WITH_SKULL = {
    "FLAIR with the skull on": ("gliomas_with_skull", "flair", "flair"),
    "Meningioma slices": ("meningioma", "t1c", "t1ce"),
    "Pituitary slices": ("pituitary", "t1c", "t1ce"),
}
SINGLE_SCANS = {
    "Sarcoma, CT": ("pet_ct/ct_seg.nii.gz", {"ct": "ct.nii.gz"}),
    "Sarcoma, T1": ("pet_ct/t1_seg.nii.gz", {"t1": "t1.nii.gz"}),
    "Sarcoma, PET": ("pet_ct/pet_seg.nii.gz", {"pet": "pet.nii.gz"}),
    "Lung tumour, CT": ("dicom/ct_with_rtstruct/mask.nii.gz", {"ct": "image"}),
    "Infarct, DWI": ("stroke/seg.nii.gz", {"dwi": "dwi.nii.gz"}),
    "Infarct, ADC": ("stroke/seg.nii.gz", {"adc": "adc.nii.gz"}),
    "Infarct, ADC, DWI and FLAIR": ("stroke/seg.nii.gz", {r: f"{r}.nii.gz" for r in ("adc", "dwi", "flair")}),
    "Brain tumour, T1c in 6.5 mm slices": ("head_with_skull/label.nrrd", {"t1c": "image.nrrd"}),
    "Multiple sclerosis": ("ms_lesions/seg.nii.gz", {r: f"{r}.nii.gz" for r in ("flair", "t1", "t2")}),
    "Prostate": ("prostate/seg.nii.gz", {"adc": "adc.mha", "dwi": "hbv.mha", "t2": "t2w.mha"}),
}


def brats_tasks(case):
    """For each target, the lesion and the given click with its window."""
    labels, clicks = read_volume(case / "seg.nii.gz"), json.loads((case / "clicks.json").read_text())
    return {
        target: (
            Lesion.largest(labels.grid, np.isin(labels.array, values)),
            DetectSettings(
                seeds=[clicks[target]["seed_ras"]], window=clicks[target]["window_mm"], target=target
            ),
        )
        for target, values in BRATS_TARGETS.items()
    }


def lesion_in(reference, image):
    return Lesion.largest(image.grid, resample_labels(read_mask(reference), image.grid) > 0)


def trials(images, lesion, target, least_depth, boxes=True):
    """For each random click with no window: its Dice, that after three corrections, and that of a box.

    Then come the farthest voxel, in mm, that each correction changed.
    """
    detector, random, rows = LesionDetector(images), np.random.default_rng(0), []
    for seed in lesion.clicks(random, CLICKS, least_depth):
        settings = DetectSettings(seeds=[seed], target=target)
        result, reaches = detector.detect(settings).mask, []
        first = lesion.dice(result)
        for _ in range(3):
            before, earlier = result, settings
            settings = lesion.corrected(settings, result)
            result = detector.detect(settings).mask
            click = (
                settings.seeds[-1] if settings.exclusions == earlier.exclusions else settings.exclusions[-1]
            )
            changed = np.unravel_index(np.flatnonzero(before.array != result.array), lesion.grid.shape)
            reaches.append(
                np.linalg.norm(lesion.grid.to_ras(np.transpose(changed)) - click, axis=1).max(initial=0)
            )
        boxed = (
            lesion.dice(detector.detect(DetectSettings(box=lesion.box(random), target=target)).mask)
            if boxes
            else 0
        )
        rows.append([first, lesion.dice(result), boxed, *reaches])
    return rows


def print_trials(scores):
    rows = []
    for name, values in scores.items():
        click, corrected, boxed, *reaches = np.transpose(values)
        misses, reach = (
            f"{(click < 0.5).mean():.0%}",
            f"{np.median(reaches):.0f} / {np.percentile(reaches, 95):.0f}",
        )
        rows.append(
            [name, len(values) // CLICKS, click.mean(), misses, corrected.mean(), boxed.mean(), reach]
        )
    print_table(["Scans", "Patients", "Click", "Under 0.5", "Three corrections", "Box", "Reach (mm)"], rows)


def accuracy(data, aside):
    scores = {}
    for case in patients(data / "brats", aside):
        images, tasks = read_brats(case), brats_tasks(case)
        for name, chosen, target in (
            ("Glioma, whole", images, "whole"),
            ("Glioma, core", images, "core"),
            ("Core from T1c alone", images[1:2], "core"),
        ):
            scores.setdefault(name, []).extend(trials(chosen, tasks[target][0], target, 0))
    for name, (folder, role, stem) in WITH_SKULL.items():
        for case in patients(data / folder, aside):
            image = read_volume(case / f"{stem}.nii.gz", role=role)
            scores.setdefault(name, []).extend(
                trials([image], lesion_in(case / "seg.nii.gz", image), "whole", 0.4)
            )
    print_trials(scores)


def single_scans(data):
    scores = {}
    for name, (reference, files) in SINGLE_SCANS.items():
        images = [read_volume((data / reference).with_name(file), role=role) for role, file in files.items()]
        scores[name] = trials(images, lesion_in(data / reference, images[0]), "whole", 0.4)
    print_trials(scores)


def sequences(data):
    """The given clicks, with no window, on other images. Then the parts, and clicks in normal brain."""
    scores, parts, volumes = {}, {}, []
    for case in brats_cases(data):
        (t1, t1c, t2, flair), tasks = read_brats(case), brats_tasks(case)
        inputs = {
            "Four sequences": [t1, t1c, t2, flair],
            "Four, unnamed": [Volume(image.array, image.grid) for image in (t2, t1c, flair, t1)],
            "Four, 5 mm slices": [thick_slices(image) for image in (t1, t1c, t2, flair)],
            "T1c and FLAIR": [t1c, flair],
            "FLAIR alone": [flair],
            "T2 alone": [t2],
        }
        for name, images in inputs.items():
            for target, (lesion, click) in tasks.items():
                result = resample_labels(detect(images, replace(click, window=None)).mask, lesion.grid)
                scores.setdefault(name, {}).setdefault(target, []).append(
                    lesion.dice(Volume(result, lesion.grid))
                )
        detector, (whole, click) = LesionDetector(inputs["Four sequences"]), tasks["whole"]
        found = detector.detect(replace(click, window=None, target="parts")).segmentation
        labels = read_volume(case / "seg.nii.gz").array * whole.mask
        for segment, value in zip(found.segments, (4, 1, 2), strict=True):
            part = Lesion(whole.grid, labels == value, whole.others)
            parts.setdefault(segment.name, []).append(part.dice(found.mask(segment)))
        results = [detector.detect(DetectSettings(seeds=[seed])) for seed in normal_clicks(t1, whole)]
        volumes += [result.volume_ml * result.found for result in results]
    print_table(
        ["Input", "Whole", "Core"], [[name, *map(np.mean, by.values())] for name, by in scores.items()]
    )
    print("\nParts:", ", ".join(f"{name} {np.mean(values):.2f}" for name, values in parts.items()))
    print(f"Of {len(volumes)} clicks in normal brain, {np.count_nonzero(volumes)} gave an outline", end="")
    print(f" (the largest of {max(volumes):.1f} mL).")


def normal_clicks(image, lesion):
    """In the brain, at least 20 mm from any lesion."""
    sparse = (slice(None, None, 4),) * 3
    grid = lesion.grid.crop(sparse)
    far = ndimage.distance_transform_edt(~(lesion.mask | lesion.others)[sparse], grid.spacing) >= 20
    normal = grid.to_ras(np.argwhere(far & ndimage.binary_erosion(image.array[sparse] > 0)))
    return np.random.default_rng(0).choice(normal, 8)


def thick_slices(image):
    box = (slice(2, None, 5), slice(None), slice(None))
    means = ndimage.uniform_filter1d(image.array.astype(np.float32), 5, axis=0)
    return replace(image, array=means * (image.array != 0)).crop(box)


def growcut(images, click):
    """vtkImageGrowCutSegment on FLAIR or T1c, from a 3 mm ball against the window's faces, and its time."""
    import slicer
    import vtk
    from vtk.util import numpy_support

    def to_vtk(array):
        image = vtk.vtkImageData()
        image.SetDimensions(array.shape[::-1])
        image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.astype(np.int16).ravel(), deep=True))
        return image

    whole = images[3 if click.target == "whole" else 1]
    image = whole.crop(Window(np.array(click.seeds[0]), click.window).box(whole.grid))
    # Two voxels thick, as the engine grows nothing from the outermost layer.
    labels = np.pad(np.zeros(np.subtract(image.grid.shape, 4)), 2, constant_values=2)
    offsets = image.grid.to_ras(np.moveaxis(np.indices(labels.shape), 0, -1)) - click.seeds[0]
    labels[np.linalg.norm(offsets, axis=-1) <= 3] = 1
    engine = slicer.vtkImageGrowCutSegment()
    engine.SetIntensityVolume(to_vtk(image.array))
    engine.SetSeedLabelVolume(to_vtk(labels))
    _, seconds = timed(engine.Update)
    grown = numpy_support.vtk_to_numpy(engine.GetOutput().GetPointData().GetScalars()).reshape(labels.shape)
    return Volume(resample_labels(Volume(grown == 1, image.grid), whole.grid), whole.grid), seconds


def published(data):
    """fcm-regions, from the given clicks and windows."""
    scores = {}
    for case in brats_cases(data):
        images = read_brats(case)
        for target, (lesion, click) in brats_tasks(case).items():
            result = detect(images, replace(click, method="fcm-regions")).mask
            scores.setdefault(target, []).append(lesion.dice(result))
    print_table(["Target", "Dice"], [[target, np.mean(values)] for target, values in scores.items()])


def speed(data):
    """With the volumes loaded. A first click includes all preparation. GrowCut is given the window."""
    rows = {}
    detect(read_brats(case := brats_cases(data)[0]), brats_tasks(case)["whole"][1])
    for case in brats_cases(data):
        images = read_brats(case)
        for target, (lesion, click) in brats_tasks(case).items():
            detector, free = LesionDetector(images), replace(click, window=None)
            result, first = timed(partial(detector.detect, free))
            _, second = timed(partial(detector.detect, lesion.corrected(free, result.mask)))
            grown, peer = growcut(images, click)
            rows.setdefault(target, []).append([first, second, peer, lesion.dice(grown)])
    columns = ["Target", "First click (s)", "Correction (s)", "GrowCut (s)", "GrowCut's Dice"]
    print_table(columns, [[target, *np.mean(values, axis=0)] for target, values in rows.items()])
    with tempfile.TemporaryDirectory() as folder:
        files = [case / f"{stem}.nii.gz" for stem in BRATS_FILES.values()]
        words = [
            "detect",
            *files,
            "-o",
            Path(folder, "mask.nrrd"),
            "--force",
            "--seed",
            *map(str, click.seeds[0]),
        ]
        run = partial(
            subprocess.run, [sys.executable, "-m", "multispectral", *words], check=True, capture_output=True
        )
        print(f"\nThe whole command on four sequences: {timed(run, 3)[1]:.2f} s")
    noise = np.random.default_rng(0).normal(40, 15, (100, 512, 512)).astype(np.int16)
    ct = Volume.from_array(np.tile(noise, (6, 1, 1)), (1, 0.8, 0.8), role="ct")
    k, j, i = np.ogrid[-40:40, -40:40, -40:40]
    ct.array[260:340, 216:296, 216:296][k**2 + 0.64 * (j**2 + i**2) < 25**2] += 50
    result, seconds = timed(partial(detect, [ct], DetectSettings(seeds=[ct.grid.to_ras([300, 256, 256])])), 3)
    print(f"A first click in a ball of 65 mL on a 512x512x600 CT: {seconds:.3f} s, {result.volume_ml:.0f} mL")


if __name__ == "__main__":
    run_parts(
        __doc__,
        development=partial(accuracy, aside=False),
        set_aside=partial(accuracy, aside=True),
        single_scans=single_scans,
        sequences=sequences,
        published=published,
        speed=speed,
    )
