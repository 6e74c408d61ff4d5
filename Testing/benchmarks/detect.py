"""One-click lesion detection, beside Slicer's GrowCut and the published method."""

import json
from dataclasses import dataclass, replace

import numpy as np
from common import BRATS_TARGETS, brats_cases, dice, print_table, read_brats, run_parts, timed
from scipy import ndimage

import multispectral
from multispectral import DetectSettings, Grid, LesionDetector, Volume, detect
from multispectral.image.grid import bounding_box
from multispectral.image.resampling import resample_labels
from multispectral.lesion.window import Window

COLUMNS = ["Input", "Target", "Mean Dice", "Median", "Worst", "Median HD95 (mm)"]
OWN_CLICKS = 4


@dataclass
class Lesion:
    """The largest lesion of a reference. The `others` count neither way."""

    grid: Grid
    mask: np.ndarray
    others: np.ndarray

    @classmethod
    def largest(cls, grid, reference):
        pieces, _ = ndimage.label(reference, np.ones((3, 3, 3)))
        mask = pieces == np.bincount(pieces[reference]).argmax()
        return cls(grid, mask, reference & ~mask)

    def dice(self, result):
        return dice(self.mask, (result.array > 0) & ~self.others)

    def scores(self, result):
        pair = (Volume(mask, self.grid) for mask in ((result.array > 0) & ~self.others, self.mask))
        table = multispectral.compare(*pair)
        return self.dice(result), table.column(next(name for name in table.columns if "95" in name))[0]

    def random_click(self, random):
        """Anywhere in the lesion, with a window 5-50% larger than it need be."""
        points = self.grid.to_ras(np.argwhere(self.mask))
        seed = random.choice(points)
        return DetectSettings(
            seeds=[seed], window=2 * np.abs(points - seed).max() * random.uniform(1.05, 1.5)
        )

    def corrected(self, settings, result):
        """One more click, at the deepest point of the deeper error."""
        found = (result.array > 0) & ~self.others
        (missed, seed), (leaked, exclusion) = map(self._deepest, (self.mask & ~found, found & ~self.mask))
        if missed >= leaked:
            return replace(settings, seeds=[*settings.seeds, seed]) if missed else settings
        return replace(settings, exclusions=[*settings.exclusions, exclusion])

    def _deepest(self, mask):
        if not mask.any():
            return 0, None
        box = bounding_box(mask, 1)
        depth = ndimage.distance_transform_edt(mask[box], self.grid.spacing)
        return depth.max(), self.grid.crop(box).to_ras(np.unravel_index(depth.argmax(), depth.shape))


def brats(data):
    """Each case's images, and for each target the lesion and the given click."""
    for case in brats_cases(data):
        labels = multispectral.read_volume(case / "seg.nii.gz")
        clicks = json.loads((case / "clicks.json").read_text())
        tasks = {
            target: (
                Lesion.largest(labels.grid, np.isin(labels.array, values)),
                DetectSettings(
                    seeds=[clicks[target]["seed_ras"]], window=clicks[target]["window_mm"], target=target
                ),
            )
            for target, values in BRATS_TARGETS.items()
        }
        yield read_brats(case), tasks


def print_scores(scores):
    """`scores` maps (input, target) to a list of Dice values, or of pairs of Dice and HD95."""
    rows = []
    for key, values in scores.items():
        dices, *distances = np.reshape(values, (len(values), -1)).T
        rows.append(
            [*key, dices.mean(), np.median(dices), dices.min(), *(f"{np.median(d):.1f}" for d in distances)]
        )
    print_table(COLUMNS[: len(rows[0])], rows)


def accuracy(data):
    scores = {}
    for images, tasks in brats(data):
        detector = LesionDetector(images)
        for target, (lesion, click) in tasks.items():
            results = {"Click, no window": detector.detect(replace(click, window=None)).mask}
            result = results["Click and window"] = detector.detect(click).mask
            for _ in range(3):
                click = lesion.corrected(click, result)
                result = results["Three correcting clicks more"] = detector.detect(click).mask
            for name, result in results.items():
                scores.setdefault((name, target), []).append(lesion.scores(result))
    print_scores(scores)


def clicks(data):
    """Random clicks in the lesion, and in normal brain at least 20 mm from any lesion."""
    scores, volumes = {}, []
    random = np.random.default_rng(0)
    for images, tasks in brats(data):
        detector = LesionDetector(images)
        for target, (lesion, _) in tasks.items():
            for _ in range(OWN_CLICKS):
                click = replace(lesion.random_click(random), target=target)
                for name, window in (
                    ("Random click and window", click.window),
                    ("Random click, no window", None),
                ):
                    result = detector.detect(replace(click, window=window))
                    scores.setdefault((name, target), []).append(lesion.dice(result.mask))
        whole, sparse = tasks["whole"][0], (slice(None, None, 4),) * 3
        grid = whole.grid.crop(sparse)
        far = ndimage.distance_transform_edt(~(whole.mask | whole.others)[sparse], grid.spacing) >= 20
        normal = grid.to_ras(np.argwhere(far & ndimage.binary_erosion(images[0].array[sparse] > 0)))
        results = [
            detector.detect(DetectSettings(seeds=[seed])) for seed in random.choice(normal, 2 * OWN_CLICKS)
        ]
        volumes += [result.volume_ml * result.found for result in results]
    print_scores(scores)
    print(f"\nOf {len(volumes)} clicks in normal brain, {np.count_nonzero(volumes)} gave an outline", end="")
    print(f" (the largest of {max(volumes):.1f} mL).")


def sequences(data):
    """The given clicks and windows, on fewer and poorer images."""
    scores = {}
    for (t1, t1c, t2, flair), tasks in brats(data):
        inputs = {
            "FLAIR alone": [flair],
            "T1c alone": [t1c],
            "T2 alone": [t2],
            "T1c and FLAIR": [t1c, flair],
            "T1c and T2": [t1c, t2],
            "Four, unnamed": [Volume(image.array, image.grid) for image in (t2, t1c, flair, t1)],
            "Four, 5 mm slices": [thick_slices(image) for image in (t1, t1c, t2, flair)],
        }
        for name, images in inputs.items():
            detector = LesionDetector(images)
            for target, (lesion, click) in tasks.items():
                result = Volume(resample_labels(detector.detect(click).mask, lesion.grid), lesion.grid)
                scores.setdefault((name, target), []).append(lesion.dice(result))
        for target, (lesion, click) in tasks.items():
            k = round(lesion.grid.to_index(click.seeds[0])[0])
            box = (slice(k, k + 1), slice(None), slice(None))
            result = detect([image.crop(box) for image in (t1, t1c, t2, flair)], click).mask
            pieces, _ = ndimage.label(lesion.mask[box], np.ones((3, 3, 3)))
            clicked = pieces == pieces[tuple(np.rint(result.grid.to_index(click.seeds[0])).astype(int))]
            in_slice = Lesion(result.grid, clicked, (lesion.mask | lesion.others)[box] & ~clicked)
            scores.setdefault(("Four, the clicked slice alone", target), []).append(in_slice.dice(result))
    print_scores(scores)


def thick_slices(image):
    box = (slice(2, None, 5), slice(None), slice(None))
    means = ndimage.uniform_filter1d(image.array.astype(np.float32), 5, axis=0)
    return replace(image, array=means * (image.array != 0)).crop(box)


def other_scans(data):
    """Five random clicks with windows in the largest lesion of each."""
    scans = {
        "Stroke, ADC": ("stroke/seg.nii.gz", {"adc": "adc.nii.gz"}),
        "Stroke, DWI": ("stroke/seg.nii.gz", {"dwi": "dwi.nii.gz"}),
        "Stroke, ADC, DWI and FLAIR": (
            "stroke/seg.nii.gz",
            {r: f"{r}.nii.gz" for r in ("adc", "dwi", "flair")},
        ),
        "Sarcoma, PET": ("pet_ct/pet_seg.nii.gz", {"pet": "pet.nii.gz"}),
        "Sarcoma, T1": ("pet_ct/t1_seg.nii.gz", {"t1": "t1.nii.gz"}),
        "Head with skull, T1c, 6.5 mm slices": ("head_with_skull/label.nrrd", {"t1c": "image.nrrd"}),
        "Multiple sclerosis": ("ms_lesions/seg.nii.gz", {r: f"{r}.nii.gz" for r in ("flair", "t1", "t2")}),
        "Prostate": ("prostate/seg.nii.gz", {"adc": "adc.mha", "dwi": "hbv.mha", "t2": "t2w.mha"}),
    }
    scores = {}
    for name, (reference, files) in scans.items():
        images = [
            multispectral.read_volume((data / reference).with_name(file), role=role)
            for role, file in files.items()
        ]
        grid = images[0].grid
        lesion = Lesion.largest(grid, resample_labels(multispectral.read_mask(data / reference), grid) > 0)
        detector, random = LesionDetector(images), np.random.default_rng(0)
        scores[name, "whole"] = [
            lesion.dice(detector.detect(lesion.random_click(random)).mask) for _ in range(5)
        ]
    print_scores(scores)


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


def peer(name, outline):
    """A part that scores another method on the given clicks and windows."""

    def part(data):
        scores = {}
        for images, tasks in brats(data):
            for target, (lesion, click) in tasks.items():
                scores.setdefault((name, target), []).append(lesion.scores(outline(images, click)))
        print_scores(scores)

    return part


def speed(data):
    """With the volumes loaded. A first click includes all preparation."""
    seconds = {}
    for images, tasks in brats(data):
        for target, (lesion, click) in tasks.items():
            detector = LesionDetector(images)
            result, first = timed(lambda: detector.detect(click))  # noqa: B023
            correction = lesion.corrected(click, result.mask)
            _, second = timed(lambda: detector.detect(correction))  # noqa: B023
            seconds.setdefault(target, []).append([first, second, growcut(images, click)[1]])
    rows = [
        [target, *np.mean(values, axis=0), np.max(values, axis=0)[0]] for target, values in seconds.items()
    ]
    print_table(
        ["Target", "First click (s)", "Correction (s)", "GrowCut (s)", "Slowest first click (s)"], rows
    )


if __name__ == "__main__":
    run_parts(
        __doc__,
        accuracy=accuracy,
        clicks=clicks,
        sequences=sequences,
        other_scans=other_scans,
        growcut=peer("GrowCut", lambda images, click: growcut(images, click)[0]),
        published=peer(
            "fcm-regions", lambda images, click: detect(images, replace(click, method="fcm-regions")).mask
        ),
        speed=speed,
    )
