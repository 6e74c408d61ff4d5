"""What a scanner does to a perfect image: uneven gain, blur, thick slices, noise and rescaling."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from multispectral.image.cells import rescale

from .canvas import Canvas


@dataclass(frozen=True, eq=False)
class Protocol:
    """Each axis's matrices from cells to voxels and back, and the voxels' size in mm."""

    acquire: list[np.ndarray]
    restore: list[np.ndarray]
    voxel: np.ndarray

    @classmethod
    def draw(cls, canvas: Canvas, sequence: str, thickest: float, shift_mm: float = 0) -> Protocol:
        """`shift_mm` is how far this image may lie from the others."""
        dice = canvas.dice
        in_plane = {"pet": (2, 5.5), "dwi": (1, 2.2), "adc": (1, 2.2)}.get(sequence, (0.35, 1.2))
        voxel = np.full(3, min(dice.between(*in_plane), thickest))
        if not canvas.flat and dice.chance(0.08):
            voxel[:] = min(max(dice.between(1.2, 3), voxel[0]), thickest)
        elif not canvas.flat and dice.chance(0.55):
            voxel[0 if dice.chance(0.75) else dice.count(1, 2)] = min(dice.between(2, 7.5), thickest)
        blur = dice.between(1.5, 3.2) if sequence == "pet" else dice.between(0.25, 0.7) * voxel.min()
        pairs = [
            _sampling(
                side, size / step, blur / step, dice.between(0, 1), dice.between(-1, 1) * shift_mm / step
            )
            for side, size, step in zip(canvas.shape, voxel, canvas.spacing, strict=True)
        ]
        if canvas.flat:
            voxel[0] = canvas.spacing[0] * canvas.shape[0]
            pairs[0] = (
                np.full((1, canvas.shape[0]), 1 / canvas.shape[0], np.float32),
                np.ones((1, 1), np.float32),
            )
        return cls([pair[0] for pair in pairs], [pair[1] for pair in pairs], voxel)

    def outline(self, share: np.ndarray) -> np.ndarray:
        """A lesion's share of each cell, as someone would draw it on these voxels."""
        return rescale(share, [back @ there for there, back in zip(self.acquire, self.restore, strict=True)])


def scan(
    image: np.ndarray, around: np.ndarray, canvas: Canvas, sequence: str, protocol: Protocol
) -> tuple[np.ndarray, np.ndarray]:
    """The image and the values `around` it."""
    dice = canvas.dice
    quantitative = sequence in ("ct", "adc", "pet")
    if sequence == "ct":
        image = image + dice.between(0, 5) * canvas.texture(dice.log_between(4, 30))
    else:
        unevenness = dice.between(0, 0.06 if quantitative else 0.2) * dice.between(0.3, 1)
        mottle = dice.between(0, 0.2 if sequence == "pet" else 0.055) * canvas.texture(
            dice.log_between(2, 12)
        )
        gain = unevenness * canvas.noise(dice.between(30, 70))
        image = image * np.exp(gain + mottle)
        around = around * np.exp(
            0.7 * gain.mean() + (0.7 * unevenness + 0.04) * dice.white_noise(around.shape)
        )
    voxels = rescale(image, protocol.acquire)
    if not quantitative and not canvas.flat and dice.chance(0.25):
        axis = int(protocol.voxel.argmax())
        shape = [side if other == axis else 1 for other, side in enumerate(voxels.shape)]
        voxels *= 1 + dice.between(0, 0.1) * dice.white_noise(shape)
    # Each cell that is larger than a voxel averages several voxels' noise.
    averaged = float(np.sqrt(np.maximum(canvas.spacing / protocol.voxel, 1)[int(canvas.flat) :].prod()))
    noise = dice.white_noise(voxels.shape) / max(averaged**0.75, 1)
    if sequence == "ct":
        voxels += dice.log_between(3, 35) * noise
    elif sequence == "pet":
        voxels += dice.log_between(0.02, 0.2) * noise * np.sqrt(np.abs(voxels))
    else:
        sigma = dice.log_between(0.012, 0.11) * (0.05 if dice.chance(0.04) else 1)
        voxels = np.sqrt(np.square(voxels + sigma * noise) + sigma**2)
    image = rescale(voxels, protocol.restore)
    if quantitative:
        return image, around
    # Pictures saturate.
    gamma, ceiling = dice.log_between(0.6, 1.45), dice.between(1.6, 2.6) if dice.chance(0.15) else np.inf
    return np.minimum(image**gamma, ceiling), np.minimum(np.hypot(around, sigma) ** gamma, ceiling)


def drawn(
    image: np.ndarray, around: np.ndarray, canvas: Canvas, protocol: Protocol
) -> tuple[np.ndarray, np.ndarray]:
    """As programs make test images."""
    dice = canvas.dice
    voxels, sigma = rescale(image, protocol.acquire), max(dice.between(-0.06, 0.14), 0)
    image = rescale(voxels + sigma * dice.white_noise(voxels.shape), protocol.restore)
    return image, around + 0.4 * sigma * dice.white_noise(around.shape)


def _sampling(
    side: int, voxel: float, blur: float, phase: float, shift: float
) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, in cells. Voxels finer than the cells are not told apart."""
    cells = np.arange(side)
    centres = cells if voxel <= 1 else np.arange(-phase * voxel, side - 1 + voxel, voxel)
    offsets = (centres + shift).clip(0, side - 1)[:, None] - cells
    slab = np.clip((max(voxel, 1) + 1) / 2 - np.abs(offsets), 0, 1)
    spread = np.exp(-0.5 * np.minimum(np.square((cells[:, None] - cells) / blur), 40))
    acquire = slab @ np.where(spread > 1e-4, spread, 0)
    restore = np.clip(1 - np.abs(cells[:, None] - centres) / max(voxel, 1), 0, 1)
    return (acquire / acquire.sum(axis=1, keepdims=True)).astype(np.float32), restore.astype(np.float32)
