"""Sorting slices into volumes, whatever tells those apart, and choosing one."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...base.errors import InputError
from .attributes import DAMAGE, attributes_of, private_value, text_of
from .pixels import read_planes
from .slices import Slice
from .spacing import is_even

SAME_ORIENTATION = 1e-3
_SAME_POSITION_MM = 1e-3
_PRIVATE_B_VALUES = (
    (0x19, "SIEMENS MR HEADER", 0x0C), (0x43, "GEMS_PARM_01", 0x39), (0x2001, "Philips Imaging DD 001", 0x03),
)  # fmt: skip
_GE_B_VALUE_FLAG = 10**9
_LISTED = 40


class Stack(NamedTuple):
    """Slices in the order of their positions. `trait` says what sets them apart from others like them."""

    slices: list[Slice]
    trait: str = ""

    @property
    def description(self) -> str:
        return text_of(self.slices[0].header.get("SeriesDescription"))


def stacks_of(slices: Iterable[Slice]) -> dict[str, Stack]:
    """The volumes by their series' number; "7.1" and "7.2" where several have one number."""
    alike: dict[Any, list[list[Slice]]] = defaultdict(list)
    for item in slices:
        groups = alike[item.series_number, item.kind]
        parallel = (group for group in groups if np.abs(group[0].axes - item.axes).max() < SAME_ORIENTATION)
        if (group := next(parallel, None)) is None:
            groups.append(group := [])
        group.append(item)
    by_number: dict[int, list[Stack]] = defaultdict(list)
    for (number, _), groups in sorted(alike.items()):
        by_number[number] += [stack for group in groups for stack in _volumes(Stack(_without_copies(group)))]
    kept = {number: _without_strays(stacks) for number, stacks in by_number.items()}
    return {
        str(number) if len(stacks) == 1 else f"{number}.{part}": stack
        for number, stacks in kept.items()
        for part, stack in enumerate(stacks, 1)
    }


def chosen(stacks: dict[str, Stack], choice: str, path: Path) -> list[Slice]:
    matches = [
        stack
        for stack in stacks.values()
        if choice.casefold() in ("", stack.description.casefold(), stack.slices[0].kind.series)
    ]
    matches = [stacks[choice]] if choice in stacks else [*filter(_is_scan, matches)] or matches
    if len(matches) == 1:
        return _single(matches[0].slices, path)
    lines = [
        f"  #{key}  {stack.slices[0].header.get('Modality', '')} {stack.description!r}, "
        f"{len(stack.slices)} slices{stack.slices[0].kind.contrast}{stack.trait}"
        for key, stack in stacks.items()
    ]
    if len(lines) > _LISTED:
        lines[_LISTED - 1 : -1] = ["  ..."]
    cause = f"no single series is called {choice!r}" if choice else f"this holds {len(stacks)} series"
    largest = max(stacks, key=lambda key: len(stacks[key].slices))
    raise InputError("\n".join([f"{path}: {cause}. Choose one, as in {path}#{largest}", *lines]))


def _is_scan(stack: Stack) -> bool:
    return not stack.slices[0].kind.is_picture


def _without_strays(stacks: list[Stack]) -> list[Stack]:
    """Scanners add localizers, and pictures of the planned slices, to the series of a volume."""
    volumes = [stack for stack in stacks if len(stack.slices) > 1 and _is_scan(stack)]
    with_volume = {stack.slices[0].kind.series for stack in volumes}
    return [stack for stack in stacks if stack in volumes or stack.slices[0].kind.series not in with_volume]


def _by_position(slices: Sequence[Slice]) -> list[list[Slice]]:
    heights = np.array([item.position for item in slices]) @ slices[0].normal
    order = np.argsort(heights, kind="stable")
    starts = np.flatnonzero(np.diff(heights[order]) > _SAME_POSITION_MM) + 1
    return [[slices[index] for index in group] for group in np.split(order, starts)]


def _without_copies(slices: Sequence[Slice]) -> list[Slice]:
    """In the order of their positions. A file that was sent twice may differ in all but UID and pixels."""
    kept: list[Slice] = []
    for group in _by_position(slices):
        firsts: dict[Any, Slice] = {}
        for item in group:
            uid = str(item.value("SOPInstanceUID")) if group[1:] else ""
            first = firsts.setdefault((uid, item.frame), item)
            if first is item or not _is_copy(item, first):
                kept.append(item)
    return kept


def _is_copy(item: Slice, first: Slice) -> bool:
    if filecmp.cmp(item.path, first.path, shallow=False):
        return True
    with suppress(InputError):
        return _moment(item) == _moment(first) and np.array_equal(*read_planes([item, first]))
    return False


def _single(slices: list[Slice], path: Path) -> list[Slice]:
    for first, *others in _by_position(slices):
        if others:
            raise InputError(
                f"{path}: {first.path.name} and {others[0].path.name} are duplicate slices at one position, "
                "and nothing tells which volume each is of. Are files missing, or left from another export?"
            )
    return slices


def _volumes(stack: Stack) -> list[Stack]:
    positions = _by_position(stack.slices)
    repeats = len(positions) < len(stack.slices)
    if not repeats and is_even(stack.slices):
        return [stack]
    for wording, trait in _TRAITS.items():
        parts: dict[Any, list[Slice]] = defaultdict(list)
        with suppress(*DAMAGE):
            for item in stack.slices:
                parts[trait(item)].append(item)
            differs = not repeats or any(len({trait(item) for item in group}) > 1 for group in positions)
            if differs and _are_volumes(list(parts.values()), wording == _BY_TYPE, max(map(len, positions))):
                split = [Stack(parts[value], stack.trait + wording.format(value)) for value in sorted(parts)]
                return [volume for part in split for volume in _volumes(part)]
    return _in_turn(stack, positions)


def _are_volumes(parts: list[list[Slice]], by_type: bool, depth: int) -> bool:
    """Some attributes also change from slice to slice, or from one block of a volume's slices to the next."""
    spans = [
        [item.position @ parts[0][0].normal for item in (part[0], part[-1])] for part in parts if part[1:]
    ]
    if len(parts) < 2 or (by_type and len(spans) <= 1 and (spans or depth > 1)):
        return len(parts) > 1
    if len(spans) < len(parts) or len(parts) > max(depth, 2):
        return False
    return all(min(a[1], b[1]) > max(a[0], b[0]) - _SAME_POSITION_MM for a, b in combinations(spans, 2))


def _in_turn(stack: Stack, positions: list[list[Slice]]) -> list[Stack]:
    """Volumes that no known trait tells apart, if each position has as many slices."""
    if len({len(group) for group in positions}) > 1 or len(positions[0]) == 1:
        return [stack]
    turns = [sorted(group, key=_moment) for group in positions]
    # First, because the order of taking would mix the volumes of a series that was numbered as it arrived.
    volumes = _by_any_attribute(turns)
    if not volumes and all(_moment(a) != _moment(b) for group in turns for a, b in pairwise(group)):
        volumes = [Stack(list(slices)) for slices in zip(*turns, strict=True)]
    numbered = enumerate(volumes, 1)
    return [Stack(one.slices, f"{stack.trait}, volume {n}{one.trait}") for n, one in numbered] or [stack]


def _by_any_attribute(positions: list[list[Slice]]) -> list[Stack]:
    """By the first attribute that has the same different values at every position."""
    first = [attributes_of(item.header, item.frame) for item in positions[0]]
    found: dict[Any, dict[str, list[Slice]]] = {
        key: {values.get(key, ""): [] for values in first} for key in sorted(set().union(*first))
    }
    for group in positions:
        here = [attributes_of(item.header, item.frame) for item in group if found]
        for key, volumes in list(found.items()):
            by_value = {values.get(key, ""): item for values, item in zip(here, group, strict=True)}
            if len(by_value) < len(group) or by_value.keys() != volumes.keys():
                del found[key]
                continue
            for value, item in by_value.items():
                volumes[value].append(item)
    return [Stack(slices, f" {value[:60]!r}") for value, slices in next(iter(found.values()), {}).items()]


def _moment(item: Slice) -> tuple[str, float, int]:
    names = ("AcquisitionDate", "AcquisitionTime", "FrameAcquisitionDateTime")
    return "".join(_text(name, item) for name in names), _number(["InstanceNumber"], item), item.frame


def _text(name: str, item: Slice) -> str:
    return str(item.value(name) or "")


def _number(names: Sequence[str], item: Slice) -> float:
    with suppress(*DAMAGE):
        return next((float(value) for value in map(item.value, names) if value), 0.0)
    return 0.0


def _image_type(item: Slice) -> str:
    words = np.atleast_1d(item.value("FrameType") or item.value("ImageType") or "").tolist()
    # What the scanner measured comes before what it derived.
    text = " ".join([*words, _text("ComplexImageComponent", item)]).strip()
    return text.removeprefix("ORIGINAL ").replace("DERIVED", "derived")


def _private_b_value(item: Slice) -> float:
    values = [value for place in _PRIVATE_B_VALUES if (value := private_value(item.header, *place))]
    return float(np.ravel(values[0])[0]) % _GE_B_VALUE_FLAG if values else 0.0


_BY_TYPE = ", {}"
_TRAITS: dict[str, Callable[[Slice], Any]] = {
    _BY_TYPE: _image_type,
    ", b = {:g}": _private_b_value,
    ", stack {}": partial(_text, "StackID"),
    ", echo {:g}": partial(_number, ["EchoNumbers"]),
    ", inversion at {:g} ms": partial(_number, ["InversionTime"]),
    ", flip angle {:g}": partial(_number, ["FlipAngle"]),
    ", time point {:g}": partial(_number, ["TemporalPositionIdentifier", "TemporalPositionIndex"]),
    ", phase {:g}%": partial(_number, ["NominalPercentageOfCardiacPhase"]),
    ", {:g} ms after the trigger": partial(_number, ["TriggerTime"]),
    ", at {:g} ms": partial(_number, ["FrameReferenceTime"]),
    ", acquisition {:g}": partial(_number, ["AcquisitionNumber"]),
    ", kernel {}": partial(_text, "ConvolutionKernel"),
    ", {:g} mm thick": partial(_number, ["SliceThickness"]),
}
