"""Lesions in heads. Each function gives a scene with one kind of lesion at the canvas's origin."""

from __future__ import annotations

import numpy as np

from .canvas import Dice, Frame
from .placement import Place, PlacedHead
from .scene import Scene


def glioblastoma(dice: Dice, frame: Frame, place: Place) -> Scene:
    radius, reach = dice.between(7, 29), dice.log_between(3.5, 28)
    canvas = frame(2.5 * radius, 2.4 * radius + 1.9 * reach)
    placed = place("brain", canvas)
    scene = placed.scene(radius * dice.between(0.4, 0.95))
    mass = canvas.lump(radius, roughness=dice.between(0.05, 0.22), lobes=dice.count(0, 3))
    for _ in range(dice.count(-2, 3)):
        # A satellite, on a narrow neck.
        size, heading = radius * dice.between(0.25, 0.7), canvas.direction()
        reached = radius + size * dice.between(0.6, 1.3)
        neck = canvas.ellipsoid(max(0.55 * size, 3), heading * radius, 1.1)
        mass = np.minimum(mass, np.minimum(canvas.lump(size, heading * reached), neck))
    outline = mass
    if solid := dice.chance(0.18):
        beside = dice.direction() * radius * dice.between(0.4, 0.9)
        outline = np.minimum(mass, canvas.lump(radius * dice.between(0.4, 0.8), beside, 0.15))
    _oedema(scene, placed, outline, reach, radius)
    room = _room(placed)
    if dice.chance(0.5):
        # Oedema has bright parts of its own, which are no core.
        patches = canvas.patches(dice.between(4, 12), dice.between(0, 1), dice.between(0.7, 2))
        scene.paint("infiltration", patches * scene.whole * dice.between(0.5, 1))
    if solid:
        scene.paint("infiltration", canvas.inside(outline, 3) * room, canvas.texture(dice.between(2, 6)))
    _enhancing_mass(scene, mass, radius, room, ring=dice.chance(0.85))
    core = canvas.inside(outline - dice.between(0, 1)) * room
    _set_core(scene, np.maximum(core, _cyst(scene, radius, room)) if dice.chance(0.08) else core)
    return scene


def low_grade_glioma(dice: Dice, frame: Frame, place: Place) -> Scene:
    radius, reach = dice.between(10, 36), dice.log_between(1.5, 13)
    canvas = frame(2.5 * radius, 2.5 * radius + 1.6 * reach)
    placed = place("brain", canvas)
    scene = placed.scene(radius * dice.between(0.3, 0.85))
    mass = canvas.lump(radius, roughness=dice.between(0.05, 0.2), lobes=dice.count(0, 3), stretch=1.5)
    mass += dice.between(0, 4) * (0.5 - placed.white)
    _oedema(scene, placed, mass, reach, radius)
    room = _room(placed)
    core = canvas.inside(mass) * room
    body = canvas.inside(mass + dice.between(0, 2), dice.log_between(1, 9)) * room
    body *= 1 - dice.between(0, 0.9) * placed.fluid
    scene.paint("infiltration", body, canvas.texture(dice.log_between(1.5, 8)), sheer=dice.between(0, 0.5))
    scene.divide(
        canvas.inside(mass + 2) * room, radius, {"cortex": 2, "necrosis": 2, "oedema": 1, "cyst": 0.5}
    )
    inner = canvas.inside(mass + dice.between(2, 7), dice.between(0, 8)) * room
    if dice.chance(0.35):
        scene.paint("necrosis", inner * np.clip(dice.between(0.3, 0.9) + 0.3 * canvas.texture(5), 0, 1))
    elif dice.chance(0.3):
        # The T2-FLAIR mismatch of an astrocytoma: on FLAIR only a thin rim is bright.
        within = canvas.inside(mass + dice.between(0, 3), dice.between(1, 5)) * room
        scene.paint("microcysts", within, canvas.texture(dice.log_between(2, 8)))
    if dice.chance(0.4):
        scene.paint("cyst", inner * canvas.patches(dice.log_between(1.5, 9), dice.between(0.3, 1.6)))
    if dice.chance(0.3):
        core = np.maximum(core, _cyst(scene, radius, room))
    if dice.chance(0.45):
        scene.enhancing = inner * canvas.patches(dice.between(2, 5), dice.between(0.5, 2))
        scene.paint("enhancing", scene.enhancing * dice.between(0.3, 0.9))
    if dice.chance(0.12):
        # So faint that the sulci which it has closed show it better than its brightness does.
        scene.paint("cortex", scene.whole * dice.between(0.4, 0.8))
    _set_core(scene, core)
    return scene


def cavity(dice: Dice, frame: Frame, place: Place) -> Scene:
    """After surgery. The core is the cavity with whatever enhances around it."""
    radius, reach = dice.between(7, 24), dice.log_between(2, 20)
    canvas = frame(2.7 * radius, 2.6 * radius + 1.8 * reach)
    placed = place("brain", canvas)
    scene = placed.scene(radius * dice.between(0, 0.4))
    hollow = canvas.lump(radius, roughness=dice.between(0.06, 0.2), lobes=dice.count(0, 2), stretch=1.6)
    _oedema(scene, placed, hollow, reach, radius)
    room = _room(placed)
    wall = np.maximum(dice.between(0, 3) + dice.between(0.5, 3.5) * canvas.noise(radius / 2), 0)
    if dice.chance(0.6):
        flap = canvas.shell(-placed.depth - 1, dice.between(2, 4)) * canvas.inside(hollow - 20, 10)
        scene.paint(dice.pick({"vein": 2, "cyst": 1, "blood": 1}), flap)
    scene.enhancing = canvas.shell(hollow - wall, wall) * room
    scene.paint("enhancing", scene.enhancing, canvas.texture(3))
    filling = canvas.inside(hollow) * room
    scene.paint(dice.pick({"fluid": 2, "cyst": 3, "necrosis": 1}), filling, 0.5 * canvas.texture(4))
    if dice.chance(0.45):
        debris = canvas.patches(dice.between(2, 7), dice.between(0.3, 1.5))
        scene.paint(dice.pick({"blood": 3, "air": 1}), filling * debris)
    _set_core(scene, canvas.inside(hollow - wall - 0.3) * room)
    return scene


def metastasis(dice: Dice, frame: Frame, place: Place) -> Scene:
    radius = dice.log_between(1.4, 14)
    reach = dice.log_between(0.3, 2) * radius if dice.chance(0.2 + radius / 12) else 0
    canvas = frame(2.3 * radius, 2.3 * radius + 1.9 * reach)
    placed = place("brain", canvas)
    scene = placed.scene(radius * dice.between(0.3, 0.9))
    mass = canvas.lump(radius, roughness=dice.between(0, 0.12), stretch=1.2)
    if reach:
        _oedema(scene, placed, mass, reach, radius)
    for _ in range(dice.count(0, 2)):
        size = dice.log_between(1.5, 8)
        centre = dice.direction() * (1.3 * (radius + size) + reach + dice.between(2, 25))
        scene.paint_other_lesion(
            "enhancing", canvas.inside(canvas.ellipsoid(size, centre, 1.2)) * placed.cranial
        )
    _enhancing_mass(scene, mass, radius, placed.cranial, ring=radius > 3.5 and dice.chance(0.5))
    _set_core(scene, canvas.inside(mass) * placed.cranial)
    return scene


def meningioma(dice: Dice, frame: Frame, place: Place) -> Scene:
    radius = dice.between(7, 34)
    reach = dice.log_between(3, 20) if dice.chance(0.5) else 0
    canvas = frame(2.2 * radius, 2.2 * radius + 1.5 * reach)
    placed = place(dice.pick({"dura": 4, "brain": 2, "sella": 0.5}), canvas)
    scene = placed.scene(radius * dice.between(0.7, 1))
    mass = canvas.lump(radius, roughness=dice.between(0.02, 0.12), lobes=dice.count(-2, 2), stretch=1.3)
    if dice.chance(0.25):
        # Flat against the falx or the tentorium.
        mass = np.maximum(mass, canvas.along(dice.direction()) - radius * dice.between(0.2, 0.7))
    if reach:
        _oedema(scene, placed, mass, reach, radius)
    room = canvas.inside(-placed.depth - (dice.between(0, 22) if dice.chance(0.2) else dice.between(-0.5, 2)))
    if dice.chance(0.4):
        scene.paint("fluid", canvas.inside(mass - dice.between(0.3, 1.5)) * placed.cranial)
    if dice.chance(0.6):
        tail = canvas.shell(-placed.depth, dice.between(1, 2.5)) * canvas.inside(mass - 8, 16)
        scene.paint("meningioma", tail)
    _solid_mass(scene, "meningioma", mass, radius, room)
    return scene


def pituitary_adenoma(dice: Dice, frame: Frame, place: Place) -> Scene:
    radius = dice.log_between(6, 19)
    canvas = frame(2.5 * radius, 2.5 * radius)
    placed = place("sella", canvas)
    scene = placed.scene(radius * dice.between(0.4, 0.9))
    up, back, left = placed.axes
    mass = canvas.lump(radius, roughness=dice.between(0.03, 0.18), lobes=dice.count(-1, 3), stretch=1.4)
    if dice.chance(0.5):
        mass = np.minimum(mass, canvas.ellipsoid(radius * dice.between(0.5, 0.85), up * radius * 0.8, 1.2))
    if dice.chance(0.7):
        sinus = canvas.lump(
            dice.between(8, 14), -(up * dice.between(0.3, 1) + back * dice.between(0.3, 1)) * (radius + 5)
        )
        outside = canvas.inside(placed.depth)
        scene.paint("mucosa", canvas.inside(sinus - dice.between(0, 1.5)) * outside)
        scene.paint("air", canvas.inside(sinus) * outside)
    beside = [
        side * left * max(radius * dice.between(0.8, 1.2), 9) - up * dice.between(0, 5) for side in (-1, 1)
    ]
    for centre in beside:
        scene.paint(
            "vein", canvas.inside(canvas.ellipsoid(dice.between(4, 7.5), centre)) * dice.between(0.5, 1)
        )
    if dice.chance(0.5):
        # It has grown into the cavernous sinuses, and is drawn from one carotid to the other.
        for centre in beside:
            mass = np.minimum(
                mass, canvas.ellipsoid(dice.between(0.45, 0.85) * max(radius, 8), 0.65 * centre, 1.5)
            )
    _solid_mass(scene, "adenoma", mass, radius, 1)
    if dice.chance(0.4):
        # What is left of the gland enhances more.
        gland = canvas.inside(radius * dice.between(0.1, 0.7) - canvas.along(dice.direction()), 2)
        scene.paint("meningioma", scene.core * gland, canvas.texture(2))
    for centre in beside:
        course = back * dice.between(0, 1) + up * dice.between(-1, 1)
        carotid = canvas.tube(dice.between(1.8, 2.8), centre, course / np.linalg.norm(course))
        lumen = canvas.inside(np.maximum(carotid, canvas.ellipsoid(10, centre)))
        scene.paint("artery", lumen)
        scene.whole = scene.core = scene.enhancing = scene.core * (1 - lumen)
    return scene


def infarct(dice: Dice, frame: Frame, place: Place) -> Scene:
    radius = dice.log_between(3, 35)
    canvas = frame(2.8 * radius, 2.8 * radius)
    placed = place("brain", canvas)
    scene = placed.scene(radius * dice.between(0, 0.4))
    region = canvas.lump(radius, roughness=dice.between(0.1, 0.35), lobes=dice.count(0, 3), stretch=1.8)
    region += dice.between(-1, 4) * (placed.white - 0.5)
    room = _room(placed)
    share = canvas.inside(region, dice.between(0, 4)) * room * (1 - dice.between(0.3, 1) * placed.fluid)
    scene.paint("infarct", share, canvas.texture(dice.between(2, 6)), sheer=dice.between(0, 0.7))
    _set_core(scene, canvas.inside(region - 0.3) * room * (1 - 0.6 * placed.fluid))
    return scene


def plaque(dice: Dice, frame: Frame, place: Place) -> Scene:
    """A white matter lesion, as in multiple sclerosis."""
    radius = dice.log_between(2, 10)
    canvas = frame(3 * radius, 3 * radius)
    placed = place("white", canvas)
    scene = placed.scene(0)
    region = canvas.lump(radius, roughness=dice.between(0.05, 0.3), lobes=dice.count(0, 2), stretch=1.7)
    region += 2 * (1 - placed.white)
    room = _room(placed)
    scene.paint("oedema", canvas.inside(region, dice.between(0.5, 3)) * room, canvas.texture(3))
    _set_core(scene, canvas.inside(region - 0.1) * room)
    return scene


def healthy_head(dice: Dice, frame: Frame, place: Place) -> Scene:
    size = dice.log_between(8, 50)
    site = dice.pick({"brain": 8, "head": 4, "hindbrain": 3, "ventricle": 1.5})
    return place(site, frame(size, size)).scene(0)


def _room(placed: PlacedHead) -> np.ndarray:
    """Where the brain's own lesions can lie."""
    return placed.cranial * (1 - placed.ventricle)


def _set_core(scene: Scene, core: np.ndarray) -> None:
    scene.core, scene.whole = core, np.maximum(scene.whole, core)


def _cyst(scene: Scene, radius: float, room: np.ndarray) -> np.ndarray:
    """A cyst or an old bleed, often at the tumour's edge, where it could pass for normal fluid."""
    canvas, dice = scene.canvas, scene.canvas.dice
    centre = canvas.direction() * radius * dice.between(0.2, 0.95)
    hollow = canvas.lump(radius * dice.between(0.3, 0.75), centre)
    walled = canvas.inside(hollow - dice.between(0, 2.5)) * room
    scene.paint("infiltration", walled * (1 - scene.enhancing))
    filling = canvas.inside(hollow) * room
    scene.paint(dice.pick({"cyst": 3, "fluid": 2, "blood": 1}), filling, canvas.texture(3))
    scene.enhancing = scene.enhancing * (1 - filling)
    return walled


def _oedema(scene: Scene, placed: PlacedHead, mass: np.ndarray, reach: float, radius: float) -> None:
    """It runs further in white matter and to one side, and fades so that its border is uncertain."""
    canvas, dice = scene.canvas, scene.canvas.dice
    lopsided = np.tanh(canvas.along(dice.direction() / (radius + reach))) * dice.between(0, 1.3)
    extent = reach * np.exp(lopsided + dice.between(0.15, 0.55) * canvas.noise(dice.between(6, 14)))
    in_grey = dice.between(0.05, 0.5) if dice.chance(0.7) else dice.between(0.5, 1)
    border = mass - extent * (in_grey + (1 - in_grey) * placed.white)
    border += dice.between(0, 1.2) * canvas.noise(dice.between(1.5, 4))
    edge = min(dice.log_between(1, 10), 1.5 * reach)
    room = _room(placed)
    fading = 1 - dice.between(0, 0.5) * np.clip(mass / extent, 0, 1)
    fading *= 1 - placed.fluid * np.clip(mass / 3, 0, min(dice.between(0.3, 1.6), 1))
    if dice.chance(0.3):
        fading *= 1 - dice.between(0.2, 0.55) * canvas.patches(dice.between(6, 15), dice.between(0, 1), 1)
    if dice.chance(0.22):
        # Most of it is faint, and the sharp edge of the mass within is not the end of the lesion.
        fading *= 1 - dice.between(0.35, 0.72) * np.clip(mass / dice.between(1, 8), 0, 1)
    share = canvas.inside(border + edge * dice.between(0, 0.3), edge) * room * fading
    scene.paint("oedema", share, canvas.texture(dice.log_between(2, 8)), sheer=dice.between(0, 0.5))
    # People draw smoothly, and take in the cortex between the fingers of oedema.
    loose = mass - extent * (in_grey + (1 - in_grey) * dice.between(0, 0.3))
    scene.whole = (
        canvas.inside(
            np.minimum(border, loose)
            + placed.fluid * np.clip(mass, 0, dice.between(1, 8))
            - dice.between(0, 0.8)
        )
        * room
    )


def _enhancing_mass(scene: Scene, mass: np.ndarray, radius: float, room: np.ndarray, ring: bool) -> None:
    canvas, dice = scene.canvas, scene.canvas.dice
    body = canvas.inside(mass, dice.between(0, min(2, radius / 4))) * room
    grain = canvas.texture(dice.log_between(1.2, 5))
    scene.enhancing = body
    if ring:
        wall = dice.log_between(1, max(0.45 * radius, 1.5))
        wall = wall * np.exp(dice.between(0.2, 0.8) * canvas.texture(radius * dice.between(0.15, 0.5)))
        dead = canvas.inside(mass + wall, dice.between(0, 2))
        if dice.chance(0.6):
            dead *= 1 - canvas.patches(
                dice.log_between(1.2, 5), dice.between(-0.2, 1.5), dice.between(0.5, 2)
            )
        scene.paint(dice.pick({"necrosis": 4, "cyst": 1, "infiltration": 1}), body, grain)
        if dice.chance(0.2):
            scene.paint("blood", dead * body * canvas.patches(dice.between(2, 6), dice.between(0.3, 1.5)))
        scene.enhancing = body * (1 - dead)
    uneven = np.clip(1 + dice.between(0, 0.45) * canvas.noise(radius / 2), 0.15, 1) if ring else 1
    scene.paint("enhancing", scene.enhancing * uneven, grain)
    if radius > 8 and dice.chance(0.4):
        scene.divide(canvas.inside(mass + 1.5) * room, radius, {"necrosis": 1, "infiltration": 1})


def _solid_mass(scene: Scene, tissue: str, mass: np.ndarray, radius: float, room: np.ndarray | float) -> None:
    canvas, dice = scene.canvas, scene.canvas.dice
    body = canvas.inside(mass, dice.between(0, 1.2)) * room
    scene.paint(tissue, body, canvas.texture(dice.log_between(0.7, 5)) + 0.7 * canvas.noise(radius / 2))
    scene.enhancing = body
    scene.divide(body, radius, {"enhancing": 2, "adenoma": 2, "vein": 1, "cortex": 1})
    if dice.chance(0.35):
        other = canvas.patches(
            radius * dice.between(0.15, 0.6), dice.between(-0.3, 0.8), dice.between(0.7, 3)
        )
        scene.paint(dice.pick({"enhancing": 1, "adenoma": 1}), body * other * dice.between(0.4, 1))
    if dice.chance(0.45):
        holes = canvas.patches(dice.log_between(1, 6), dice.between(0.4, 1.8), dice.between(0.6, 2))
        holes *= canvas.inside(mass + radius * dice.between(0.05, 0.5), 3) * room
        scene.paint(dice.pick({"necrosis": 3, "cyst": 1, "bone": 1}), holes)
        scene.enhancing = body * (1 - holes)
    _set_core(scene, canvas.inside(mass - dice.between(0.2, 0.9)) * room)
