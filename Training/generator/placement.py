"""A head on a canvas, in a shape of its own, with the detail that label maps lack."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from .canvas import Canvas
from .head_parts import PARTS, in_mm
from .heads import DEPTH, FROM_VENTRICLE, TISSUES, Head
from .scene import AROUND, WIDE_MM, Scene


class PlacedHead:
    """A head, turned and scaled so that one of its `site` points lies at the canvas's origin."""

    _COARSE_FROM_MM = 1.8

    def __init__(self, head: Head, site: str, canvas: Canvas) -> None:
        dice = canvas.dice
        self._head, self._canvas = head, canvas
        points = head.sites.get(site, head.sites["brain"])
        self._origin = points[dice.count(0, len(points) - 1)] + dice.rng.normal(0, 1, 3)
        self.axes = self._orientation()
        """Rows are the head's superior, posterior and left on the canvas."""
        self._matrix = self.axes * dice.rng.uniform(0.9, 1.12, (3, 1))
        # Twenty heads are few enough to be learnt by heart, and then any other would look diseased.
        wide, close = dice.between(0, 4), dice.between(0, 1.1)
        self._warp = [wide * canvas.noise(24) + close * canvas.noise(7) for _ in range(3)]
        self._step, self._table = (2, head.coarse) if canvas.cell > self._COARSE_FROM_MM else (1, head.fine)
        self.depth = self._table.reshape(-1).take(16 * self._rows(self._step) + DEPTH) * np.float32(0.25) - 16
        """Millimetres under the inner table of the skull."""

    def scene(self, pushing_radius: float) -> Scene:
        """The healthy tissues, with the brain pushed aside by a mass of this radius."""
        canvas, dice = self._canvas, self._canvas.dice
        k, j, i = canvas.points
        cubed = np.power(k * k + j * j + i * i + 1e-3, 1.5)
        shrink = np.cbrt(np.maximum(1 - pushing_radius**3 / cubed, 0.02))
        self._shrink = 1 + (shrink - 1) * np.clip(self.depth / 6, 0, 1)
        columns = self._table.reshape(-1, 16).take(self._rows(self._step, self._shrink), axis=0)
        fractions = columns[..., : len(TISSUES)] * np.float32(1 / 255)
        scene = Scene.healthy(canvas, TISSUES, fractions)
        self.white, self.ventricle, self.fluid, self.soft, self.skin = (
            np.ascontiguousarray(fractions[..., TISSUES.index(name)])
            for name in ("white", "ventricle", "fluid", "soft", "skin")
        )
        self.from_ventricle = columns[..., FROM_VENTRICLE] * np.float32(0.25)
        self.cranial = canvas.inside(dice.between(0, 1.5) - self.depth)
        scene.brain = self.depth + dice.between(0, 1) * canvas.noise(8) > dice.between(-1, 4)
        scene.normal = (self.depth > (-14 if dice.chance(0.85) else -17)).astype(np.float32)
        scene.surroundings = self._surroundings()
        detailed = dice.chance(0.9)
        self._reshape(scene, np.exp(-cubed / (2 * pushing_radius + 1) ** 3), detailed)
        if detailed:
            self._add_detail(scene)
        if dice.chance(0.8):
            self._confine_lesions()
        return scene

    def _orientation(self) -> np.ndarray:
        dice = self._canvas.dice
        order = dice.rng.permutation(3) if self._canvas.flat or dice.chance(0.3) else np.arange(3)
        tilt = Rotation.from_rotvec(dice.rng.normal(0, 0.15, 3)).as_matrix()
        return tilt @ (np.eye(3)[order] * dice.rng.choice([-1, 1], (3, 1)))

    def _surroundings(self) -> dict[str, np.ndarray]:
        canvas, table = self._canvas, self._head.coarse
        offsets = canvas.dice.rng.uniform(-0.5, 0.5, (AROUND, 3)) * [not canvas.flat, 1, 1]
        points = (self._origin + WIDE_MM * offsets @ self._matrix.T) / 2
        columns = table[tuple(points.clip(0, np.subtract(table.shape[:3], 1)).astype(int).T)] / 255
        shares = dict(zip(TISSUES, columns.T, strict=False))
        tight = canvas.dice.between(0, 0.7) * shares["fluid"]
        fatty = shares["soft"] * (canvas.dice.rng.random(AROUND) < 0.5)
        shares |= {"fluid": shares["fluid"] - tight, "cortex": shares["cortex"] + tight}
        return shares | {"soft": shares["soft"] - fatty, "fat": fatty}

    def _reshape(self, scene: Scene, squeezed: np.ndarray, changed: bool) -> None:
        """Younger heads than the label maps': a fuller brain, a closer skull, other ventricles."""
        canvas, dice = self._canvas, self._canvas.dice
        rows = self._head.parts.reshape(-1, len(PARTS)).take(self._rows(1, self._shrink), axis=0)
        self.parts = parts = in_mm(rows)
        youth = min(max(dice.between(-0.4, 1.4), 0), 1) * changed
        tight = np.maximum(squeezed * min(dice.between(0, 1.7), 1), youth * dice.between(0.5, 1))
        growth = youth * dice.between(0, 1.3)
        parts["brain"] += growth
        parts["cerebellum"] += growth * (parts["ventricles"] < -2) * (parts["brainstem"] < -2)
        within = canvas.inside(-np.maximum(parts["brain"] - dice.between(0, 2), parts["cerebellum"]))
        # Cisterns stay open.
        self._filled = self.fluid * within * tight * np.clip(-parts["brainstem"] / 3 - 0.5, 0, 1)
        scene.paint("cortex", self._filled)
        if youth > 0.3:
            beyond = canvas.inside(parts["brain"] + dice.between(0.5, 3.5))
            bone = beyond * canvas.inside(np.abs(self.depth - 2) - dice.between(3, 7))
            scene.paint("bone", bone)
            self.cranial *= 1 - bone
        change = dice.between(-0.5, 2.5) * (1 - youth) * changed - youth * dice.between(0, 3)
        # The third and fourth ventricles change less, and the septum stays.
        change = change * np.clip(1.3 - self.from_ventricle / 4, 0.15, 1)
        before = canvas.inside(-parts["ventricles"])
        parts["ventricles"] += np.minimum(change, np.abs(parts["left"]) / 2) * (parts["brain"] > 6)
        difference = canvas.inside(-parts["ventricles"]) - before
        self._widened = np.maximum(difference, 0) / np.maximum(1 - before, 0.01)
        self._narrowed = np.maximum(-difference, 0)
        scene.paint("white", self._narrowed / np.maximum(before, 0.01))
        scene.paint("fluid", self._widened)
        self.ventricle = before + difference
        self.from_ventricle = np.maximum(self.from_ventricle - change, 0)

    def _confine_lesions(self) -> None:
        """They push falx and tentorium aside, and cross only where tissue does."""
        origin = in_mm(self._head.parts[tuple(self._origin.astype(int))])
        depth = self.parts["below tentorium"] * np.sign(origin["below tentorium"])
        if origin["below tentorium"] < 0:
            depth = np.minimum(depth, self.parts["left"] * np.sign(origin["left"]))
        self.cranial *= self._canvas.inside(-np.maximum(depth + 0.3, self.parts["bridge"]))

    def _add_detail(self, scene: Scene) -> None:
        """What the label maps lack."""
        canvas, dice = self._canvas, self._canvas.dice
        below = self.parts["below tentorium"]
        if dice.chance(0.8):
            scene.shading = canvas.inside(-below - dice.between(0, 14), dice.log_between(4, 40))
        if dice.chance(0.7):
            # Hippocampus, insula, cingulum and the temporal base are brighter than other cortex on FLAIR.
            deep = np.maximum(self.depth - dice.between(12, 25), below + dice.between(0, 22))
            grey = scene.fractions[..., TISSUES.index("cortex")] + self._filled
            scene.paint(
                "limbic", grey * canvas.inside(2 * canvas.noise(15) - deep, 12) * dice.between(0.4, 1)
            )
        if dice.chance(0.6):
            # The cerebellum's folia are too fine for most scans, and it looks like one smooth mass.
            folia = canvas.inside(-self.parts["cerebellum"]) * (1 - self.ventricle)
            scene.paint("cortex", folia * dice.between(0.2, 0.8))
        streaks = canvas.patches(dice.log_between(2, 7), dice.between(-0.5, 0.8), dice.between(1, 3))
        scene.paint(
            "fat", self.soft * np.maximum(streaks, np.clip(self.depth / 3 + 5, 0, 1) * dice.between(0, 0.8))
        )
        scene.paint(
            "marrow", canvas.shell(self.depth + 2, dice.between(1, 4)) * (1 - self.soft) * dice.between(0, 1)
        )
        vessels = canvas.threads(dice.between(4, 9), dice.between(0.4, 1.3))
        scene.paint(dice.pick({"vein": 2, "artery": 1}), vessels * self.cranial * (1 - 0.9 * self.white))
        if dice.chance(0.6):
            lining = np.exp(-self.from_ventricle / dice.log_between(1, 4)) * (1 - self.ventricle)
            scene.paint("gliosis", lining * np.clip(1 + 0.7 * canvas.noise(8), 0, 1.0) * dice.between(0.4, 1))
        if dice.chance(0.5):
            scene.paint("plexus", self.ventricle * canvas.patches(4, dice.between(0.5, 1.5)))
        if dice.chance(0.25):
            spots = canvas.patches(dice.between(2, 4), dice.between(1.8, 2.8))
            scene.paint_other_lesion("gliosis", spots * self.white)

    def _rows(self, step: int, shrink: np.ndarray | None = None) -> np.ndarray:
        """Each cell's row in a flattened table of the head whose voxels are `step` mm apart."""
        canvas = self._canvas
        rows = np.zeros(canvas.shape, np.int32)
        sides = np.floor_divide(self._head.fine.shape[:3], step).tolist()
        for direction, origin, warp, side in zip(self._matrix, self._origin, self._warp, sides, strict=True):
            offsets = canvas.along(direction / step)
            if shrink is not None:
                offsets *= shrink
            offsets += (float(origin) + 0.5 + warp) / step
            if canvas.cell < 0.8:
                # Dithering, which the scanner's blur turns into interpolation: no steps show in a close view.
                offsets += 0.25 * canvas.dice.white_noise(canvas.shape)
            rows *= side
            rows += offsets.clip(0, side - 1).astype(np.int32)
        return rows


Place = Callable[[str, Canvas], PlacedHead]
"""Puts a head on a canvas, with one of its sites of that name at the origin."""
