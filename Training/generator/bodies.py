"""Tumours outside the head, in anatomy made of random shapes: fat, muscle, organs, bones and lungs."""

from __future__ import annotations

import numpy as np

from .canvas import Canvas, Dice, Frame
from .scene import Scene


def lung_tumour(dice: Dice, frame: Frame) -> Scene:
    radius = dice.log_between(3, 30) if dice.chance(0.5) else dice.between(15, 48)
    scene = _trunk(frame(2.5 * radius, 2.5 * radius), radius + 25)
    canvas = scene.canvas
    _organs(scene, radius + 25)
    lung = _organ_around(
        canvas, radius, dice.between(45, 90), dice.between(0.15, 0.9) if dice.chance(0.6) else 2
    )
    ribs = canvas.shell(lung - 13, 9) * (np.sin(canvas.along(dice.direction() / 4)) > 0.3)
    scene.paint("muscle", canvas.inside(lung - dice.between(3, 14)))
    scene.paint("cancellous", ribs * dice.between(0.5, 1))
    scene.surround_with({"fat": 2, "muscle": 4, "lung": 5, "cancellous": 0.7})
    air = canvas.inside(lung)
    scene.paint("lung", air, canvas.texture(dice.log_between(1, 8)))
    for width in (dice.between(0.5, 1), dice.between(1, 3)):
        scene.paint("blood vessel", air * canvas.threads(5 + 4 * width, width))
    mass = canvas.lump(radius, roughness=dice.between(0.04, 0.22), lobes=dice.count(-1, 3))
    room = canvas.inside(lung - (dice.between(0, 12) if dice.chance(0.3) else 0))
    if dice.chance(0.5):
        spicules = canvas.patches(dice.between(1, 2.5), 0.5) * canvas.inside(mass - radius / 5, radius / 2)
        scene.paint("tumour", spicules * air * dice.between(0.3, 0.8))
    _tumour(scene, mass, radius, room, dice.between(0.3, 0.7) if dice.chance(0.12) else 1)
    return scene


def organ_tumour(dice: Dice, frame: Frame) -> Scene:
    """In a liver, a kidney or a gland."""
    radius = dice.log_between(4, 45)
    scene = _trunk(frame(2.4 * radius, 2.4 * radius), radius + 15)
    canvas = scene.canvas
    _organs(scene, radius + 20)
    organ = _organ_around(canvas, radius, radius + dice.log_between(10, 60), dice.between(0, 2))
    scene.paint("fat", canvas.inside(organ - dice.between(-1, 4)))
    flesh = canvas.inside(organ)
    scene.surround_with({"fat": 2, "muscle": 2, "liver": 3, "organ 0": 1, "air": 0.5})
    scene.paint("liver", flesh, canvas.texture(dice.log_between(2, 15)))
    scene.paint("blood vessel", flesh * canvas.threads(dice.between(9, 18), dice.between(1, 4)))
    for _ in range(dice.count(-1, 3)):
        size = dice.log_between(3, 18)
        place = dice.direction() * (1.3 * (radius + size) + dice.between(2, 25))
        scene.paint_other_lesion("tumour", canvas.inside(canvas.lump(size, place), 2) * flesh)
    mass = canvas.lump(radius, roughness=dice.between(0.03, 0.16), lobes=dice.count(-1, 3), stretch=1.3)
    _tumour(scene, mass, radius, flesh if dice.chance(0.6) else 1)
    return scene


def soft_tissue_tumour(dice: Dice, frame: Frame) -> Scene:
    """A sarcoma or a node, among fat and muscle."""
    radius = dice.log_between(9, 60)
    scene = _trunk(frame(2.7 * radius, 2.7 * radius), radius)
    canvas = scene.canvas
    if dice.chance(0.5):
        _organs(scene, radius + 10)
    mass = canvas.lump(radius, roughness=dice.between(0.02, 0.12), lobes=dice.count(-2, 2), stretch=1.6)
    if dice.chance(0.6):
        plane = np.maximum(dice.log_between(0.5, 8) * (1 + canvas.noise(radius / 2)), 0)
        scene.paint("fat", canvas.inside(mass - plane) * scene.normal)
    _tumour(scene, mass, radius, scene.normal)
    return scene


def healthy_body(dice: Dice, frame: Frame) -> Scene:
    size = dice.log_between(10, 80)
    scene = _trunk(frame(size, size), 10)
    _organs(scene, 30)
    if dice.chance(0.6):
        tissue = dice.pick({"liver": 2, "lung": 1})
        flesh = scene.canvas.inside(_organ_around(scene.canvas, 10, dice.between(60, 90), 1.5))
        scene.paint(tissue, flesh, scene.canvas.texture(dice.log_between(2, 15)))
        scene.paint("blood vessel", flesh * scene.canvas.threads(12, dice.between(0.7, 2.5)))
    return scene


def plain_shape(dice: Dice, frame: Frame) -> Scene:
    """Any shape of any contrast among others: test objects, and whatever is not drawn above."""
    radius = dice.log_between(4, 45)
    canvas = frame(2.6 * radius, 2.6 * radius)
    ground = "any 0" if dice.chance(0.9) else "air"
    scene = Scene.healthy(canvas, (ground,), np.ones((*canvas.shape, 1), np.float32))
    scene.spotless = dice.chance(0.35)
    for number in range(1, dice.count(-4, 6)):
        if dice.chance(0.5):
            share = canvas.patches(
                radius * dice.log_between(0.15, 2), dice.between(0, 1.5), dice.between(1, 6)
            )
        else:
            size = radius * dice.log_between(0.3, 3)
            share = canvas.inside(
                canvas.lump(size, dice.direction() * (size + radius) * dice.between(0.8, 1.6))
            )
        scene.paint(f"any {number}", share, canvas.texture(radius * dice.log_between(0.05, 1)))
    if dice.chance(0.3):
        scene.paint("air", 1 - canvas.inside(_organ_around(canvas, radius, radius * dice.between(2, 6), 2)))
    if dice.chance(0.55):
        mass = canvas.ellipsoid(radius, stretch=max(dice.between(0.7, 1.6), 1), boxy=dice.chance(0.3))
    else:
        mass = canvas.lump(radius, roughness=dice.between(0, 0.3), lobes=dice.count(0, 4), stretch=1.8)
    scene.surround_with({ground: 8} | {layer.tissue: 1 for layer in scene.layers})
    scene.whole = scene.core = scene.enhancing = canvas.inside(mass)
    body = canvas.inside(mass, radius * dice.log_between(0.005, 0.25))
    scene.paint("any lesion", body, canvas.texture(radius * dice.log_between(0.05, 0.6)))
    if dice.chance(0.25):
        scene.paint(dice.pick({"any 9": 3, ground: 1}), canvas.inside(mass + radius * dice.between(0.2, 0.6)))
    return scene


def plain_ground(dice: Dice, frame: Frame) -> Scene:
    """Nothing but noise and shading."""
    canvas = frame(30, 30)
    scene = Scene.healthy(
        canvas, (dice.pick({"any 0": 2, "air": 1}),), np.ones((*canvas.shape, 1), np.float32)
    )
    scene.spotless = dice.chance(0.5)
    scene.surround_with({scene.tissues[0]: 1})
    return scene


def _trunk(canvas: Canvas, least_depth: float) -> Scene:
    """Skin, fat, muscles with fat between them, bones and vessels. The origin is at least this deep."""
    dice = canvas.dice
    scene = Scene.healthy(canvas, ("fat",), np.ones((*canvas.shape, 1), np.float32))
    scene.surround_with({"fat": 4, "muscle": 4, "cancellous": 0.5, "organ 0": 0.5, "air": 1})
    depth = least_depth * dice.between(0.7, 1.2) + dice.log_between(2, 90)
    girth = depth + dice.log_between(10, 120)
    axis = dice.direction()
    inward = np.cross(axis, dice.direction())
    inward /= np.linalg.norm(inward)
    skin = canvas.tube(girth, inward * (girth - depth), axis) + 3 * canvas.noise(30)
    scene.paint("muscle", canvas.sheets(dice.between(5, 12), dice.between(0.1, 0.6)))
    muscles = canvas.inside(skin + dice.log_between(4, 45) + 4 * canvas.noise(18))
    muscles *= 1 - canvas.sheets(dice.between(10, 28), dice.log_between(0.7, 8))
    muscles *= 1 - canvas.patches(dice.between(10, 25), dice.between(0.2, 2), 5)
    scene.paint("muscle", muscles, canvas.texture(dice.log_between(1.5, 10)))
    scene.paint("fat", muscles * canvas.sheets(dice.between(3, 7), dice.between(0, 0.7)))
    for _ in range(dice.count(0, 2)):
        size = dice.between(6, 22)
        bone = canvas.tube(size, dice.direction() * (least_depth + size + dice.between(0, 40)), axis)
        bone += 0.15 * size * canvas.noise(size)
        scene.paint("bone", canvas.inside(bone))
        scene.paint("cancellous", canvas.inside(bone + dice.between(1, 5)))
    scene.paint("blood vessel", canvas.threads(dice.between(15, 30), dice.between(1.5, 5)))
    scene.paint("muscle", canvas.inside(-skin - dice.between(1, 2.5)))
    scene.normal = canvas.inside(skin)
    scene.paint("air", 1 - scene.normal)
    return scene


def _organs(scene: Scene, clearance: float) -> None:
    canvas, dice = scene.canvas, scene.canvas.dice
    for number in range(dice.count(1, 4)):
        size = dice.log_between(8, 45)
        place = dice.direction() * (size + clearance * dice.between(0.6, 1.6))
        organ = canvas.lump(size, place, stretch=1.8)
        scene.paint("fat", canvas.inside(organ - dice.between(0, 4)) * scene.normal)
        scene.paint(f"organ {number}", canvas.inside(organ) * scene.normal)
        if dice.chance(0.35):
            content = dice.pick({"air": 1, "fluid": 1, "organ 5": 1})
            scene.paint(content, canvas.inside(organ + dice.between(2, 8)) * scene.normal)


def _organ_around(canvas: Canvas, radius: float, size: float, depth: float) -> np.ndarray:
    """The distance outside an organ in which the origin lies at least `depth` lesion radii deep."""
    under = depth * radius + max(depth - 1, 0) * canvas.dice.between(0, 25)
    size = max(size, under)
    return canvas.lump(size, canvas.dice.direction() * (size - under), 0.06, stretch=1.12)


def _tumour(
    scene: Scene, mass: np.ndarray, radius: float, room: np.ndarray | float, density: float = 1
) -> None:
    canvas, dice = scene.canvas, scene.canvas.dice
    body = canvas.inside(mass, dice.log_between(0.5, 1 + radius / 5)) * room
    grain = canvas.texture(radius * dice.log_between(0.08, 0.5))
    scene.paint("tumour", body * density, grain)
    scene.whole = scene.core = scene.enhancing = (
        canvas.inside(mass - dice.between(0, min(radius / 15, 1))) * room
    )
    if radius > 8:
        scene.divide(body * density, radius, {"dead tumour": 1, "muscle": 0.5})
    if dice.chance(0.25):
        # Alive on one side alone.
        side = canvas.inside(canvas.along(canvas.direction()) + radius * dice.between(-0.3, 0.4), radius)
        scene.paint("dead tumour", body * side * density * dice.between(0.6, 0.95))
    if radius > 8 and dice.chance(0.45):
        wall = radius * dice.between(0.1, 0.5) * np.exp(0.6 * canvas.noise(radius / 2))
        wall *= 1 + dice.between(0.2, 1) * np.tanh(canvas.along(dice.direction() * 2 / radius))
        dead = canvas.inside(mass + wall, radius * dice.between(0.05, 0.4)) * room
        scene.paint("dead tumour", dead * density, grain)
        scene.enhancing = scene.core * (1 - dead)
