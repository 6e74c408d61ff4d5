"""The stored steps from segments to GTV, CTV and PTV. Each ending of the names has steps of its own."""

from collections.abc import Sequence
from typing import NamedTuple

from multispectral.settings.targets import PRESETS, Preset, TargetSettings
from MultispectralSlicer.scene.store import SegmentChoice, Store

KINDS = ("GTV", "CTV", "PTV")


class ListedSegment(NamedTuple):
    """A segment in a list. Only barriers have an allowance."""

    segment: SegmentChoice
    allowedMm: float = 0.0


def segmentList(store: Store, key: str) -> list[ListedSegment]:
    """Without the segments that have been deleted since."""
    slots = [(store.segment(f"{key}{n}"), mm) for n, mm in enumerate(store.value(key, []))]
    return [ListedSegment(segment, mm) for segment, mm in slots if segment]


def setSegmentList(store: Store, key: str, items: Sequence[ListedSegment]) -> None:
    with store.batch():
        for slot in range(max(len(items), len(store.value(key, [])))):
            store.setSegment(f"{key}{slot}", items[slot].segment if slot < len(items) else None)
        store.setValue(key, [float(item.allowedMm) for item in items])


class Plan(Store):
    """One set of targets' part of the store. Without a number, it is whichever set is current."""

    def __init__(self, store: Store, number: int | None = None) -> None:
        super().__init__(store.parameterNode)
        self._store, self._number = store, number

    @property
    def number(self) -> int:
        return self._store.value("CurrentPlan", 0) if self._number is None else self._number

    @property
    def suffix(self) -> str:
        return _suffixes(self._store)[self.number]

    def target(self, kind: str) -> SegmentChoice | None:
        return SegmentChoice.existing(self._store.node("Targets"), self.segmentId(kind))

    def segmentId(self, kind: str) -> str:
        return f"{kind}_{self.suffix}" if self.suffix else kind

    def _isShared(self, key: str) -> bool:
        return False

    def _storedKey(self, key: str) -> str:
        return f"Plan{self.number}.{key}"


def gtvParts(plan: Plan) -> list[SegmentChoice]:
    return [item.segment for item in segmentList(plan, "Parts")]


def guidelineKey(plan: Plan) -> str:
    return plan.value("Preset") or next(iter(PRESETS))


def guideline(plan: Plan) -> Preset | None:
    """The one that was last chosen, even if its margins have been changed since."""
    return PRESETS.get(guidelineKey(plan))


def usesAnatomy(plan: Plan) -> bool:
    """Targets that version 1 made without it stay as they are."""
    return plan.value("UseAnatomy", plan.value("CTV") is None)


def allPlans(store: Store) -> list[Plan]:
    return [Plan(store, number) for number in range(len(_suffixes(store)))]


def selectPlan(store: Store, suffix: str) -> None:
    """Make the set with this ending current. A new one starts from the choices of the current one."""
    from multispectral.image.structures import target_names

    suffix = target_names(suffix)[0].removeprefix(KINDS[0]).lstrip("_")
    suffixes, before = _suffixes(store), Plan(store)
    known = [other.casefold() for other in suffixes]
    with store.batch():
        if suffix.casefold() not in known:
            store.setValue("Suffixes", [*suffixes, suffix])
            known.append(suffix.casefold())
            plan = Plan(store, len(suffixes))
            plan.setSettings(before.settings(TargetSettings))
            for key in ("Preset", "WithoutOedema"):
                plan.setValue(key, before.value(key))
            plan.setValue("UseAnatomy", usesAnatomy(before))
            plan.setSegment("Inside", before.segment("Inside"))
            for key in ("Parts", "Barriers"):
                setSegmentList(plan, key, segmentList(before, key))
        store.setValue("CurrentPlan", known.index(suffix.casefold()))


def _suffixes(store: Store) -> list[str]:
    return store.value("Suffixes", [""])
