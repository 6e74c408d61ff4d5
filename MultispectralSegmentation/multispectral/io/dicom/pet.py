"""Body-weight SUV from the headers of a PET series, after QIBA's vendor-neutral recipe."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, tzinfo

from pydicom import Dataset
from pydicom.valuerep import DA, DT, TM

from ...image.uptake import Uptake

_PHILIPS_SUV_FACTOR, _PHILIPS_ACTIVITY_FACTOR, _GE_SCAN_START = 0x70531000, 0x70531009, 0x0009100D
_DAY, _LONGEST_SCAN = timedelta(days=1), timedelta(hours=3)
_DAY_SECONDS = _DAY.total_seconds()
# A dynamic scan starts just before the injection, and no scan waits until only 0.4% of the dose is left.
_MOST_SECONDS_EARLY, _MOST_HALF_LIVES = 600, 8
# Past these, the weight was typed in grams or the dose in MBq.
_MOST_KG, _LEAST_BQ_PER_KG = 700, 10_000


class _NoSuv(Exception):
    """The message says what the header lacks."""


def uptake_of(headers: Sequence[Dataset]) -> Uptake | None:
    """For the rescaled voxels of the slices with these headers. None if they are not PET."""
    if headers[0].get("Modality") != "PT":
        return None
    try:
        return Uptake(_suv_per_unit(headers))
    except _NoSuv as lack:
        return Uptake(None, str(lack))
    except (ValueError, TypeError, OverflowError):
        return Uptake(None, "a time or number in its header cannot be read")


def _suv_per_unit(headers: Sequence[Dataset]) -> float:
    first = headers[0]
    units, corrections = first.get("Units"), first.get("CorrectedImage")
    if corrections and "ATTN" not in corrections:
        raise _NoSuv("it is not corrected for attenuation")
    if units == "GML":
        if (kind := first.get("SUVType") or "BW") != "BW":
            raise _NoSuv(f"its values are SUV of the type {kind}, not by body weight")
        return 1.0
    if units == "BQML":
        return _suv_per_becquerel(headers)
    if units == "CNTS" and "philips" in str(first.get("Manufacturer", "")).casefold():
        if factor := _shared_factor(headers, _PHILIPS_SUV_FACTOR):
            return factor
        if factor := _shared_factor(headers, _PHILIPS_ACTIVITY_FACTOR):
            return factor * _suv_per_becquerel(headers)
    raise _NoSuv(f"its units are {units or 'not given'}, not Bq/mL")


def _shared_factor(headers: Sequence[Dataset], tag: int) -> float:
    factors = {float(_private_text(header, tag) or 0) for header in headers}
    if len(factors) > 1:
        raise _NoSuv("its slices have different scale factors")
    return max(factors.pop(), 0)


def _suv_per_becquerel(headers: Sequence[Dataset]) -> float:
    first = headers[0]
    if (correction := first.get("DecayCorrection")) not in ("START", "ADMIN"):
        raise _NoSuv("it is not corrected for decay")
    injection = (first.get("RadiopharmaceuticalInformationSequence") or [Dataset()])[0]
    kg = _positive(first, "PatientWeight", "the patient's weight")
    dose = _positive(injection, "RadionuclideTotalDose", "the injected dose")
    if kg > _MOST_KG or dose / kg < _LEAST_BQ_PER_KG:
        raise _NoSuv(f"a dose of {dose:g} Bq for a weight of {kg:g} kg cannot be right")
    if correction == "START":
        half_life = _positive(injection, "RadionuclideHalfLife", "the half-life")
        zone = DT(f"2000{first.get('TimezoneOffsetFromUTC') or ''}").tzinfo
        dose *= 2 ** (
            -_delay_seconds(injection, _scan_start(headers, half_life), half_life, zone) / half_life
        )
    return 1000 * kg / dose


def _positive(header: Dataset, keyword: str, meaning: str) -> float:
    value = float(header.get(keyword) or 0)
    if not 0 < value < math.inf:
        raise _NoSuv(f"its header lacks {meaning}")
    return value


def _scan_start(headers: Sequence[Dataset], half_life: float) -> datetime:
    """The time to which the voxels are corrected. Processing a series later overwrites its own time."""
    series = _moment(headers[0], "Series")
    timed = [(moment, header) for header in headers if (moment := _moment(header, "Acquisition"))]
    if series:
        timed = [(_past_midnight(moment, series), header) for moment, header in timed]
        if all(timedelta() <= moment - series < _DAY for moment, _ in timed):
            return series
    if not timed:
        raise _NoSuv("its header lacks the time of the scan")
    acquired, header = min(timed, key=lambda pair: pair[0])
    if str(header.get("Manufacturer", "")).upper().startswith("GE"):
        recorded = _private_text(header, _GE_SCAN_START)
        return _date_and_time(recorded) if recorded else acquired
    reference_ms, duration_ms = header.get("FrameReferenceTime"), header.get("ActualFrameDuration")
    if not (reference_ms and duration_ms):
        return acquired
    # The reference time runs from the scan's start to when the frame had its mean count rate.
    rate = math.log(2) / half_life
    decay = rate * float(duration_ms) / 1000
    to_mean_rate = math.log(decay / -math.expm1(-decay)) / rate
    return acquired + timedelta(seconds=to_mean_rate - float(reference_ms) / 1000)


def _past_midnight(moment: datetime, start: datetime) -> datetime:
    """The last bed positions of a night's scan may bear the date of its start, or none."""
    return (
        moment + _DAY if moment.date() == start.date() and moment + _DAY - start < _LONGEST_SCAN else moment
    )


def _delay_seconds(injection: Dataset, scan: datetime, half_life: float, zone: tzinfo | None) -> float:
    """Anonymisers shift some dates and keep others, so the times of day count where they suffice."""
    longest = _MOST_HALF_LIVES * half_life
    dated, timed = (injection.get(f"RadiopharmaceuticalStart{kind}") for kind in ("DateTime", "Time"))
    if dated and len(str(dated)) >= len("YYYYMMDDHHMM"):
        injected = _date_and_time(str(dated), zone)
        if timed and injected == datetime.combine(injected, time()):  # a date that was padded with zeros
            injected = datetime.combine(injected, TM(timed))
    elif not timed:
        raise _NoSuv("its header lacks the time of the injection")
    elif longest >= _DAY_SECONDS:
        raise _NoSuv("its header lacks the date of the injection, which this long half-life needs")
    else:
        injected = datetime.combine(scan.date(), TM(timed))
    delay = (scan - injected).total_seconds()
    if longest < _DAY_SECONDS:
        delay = (delay + _MOST_SECONDS_EARLY) % _DAY_SECONDS - _MOST_SECONDS_EARLY
    if not -_MOST_SECONDS_EARLY <= delay <= longest:
        raise _NoSuv(f"an injection at {injected:%H:%M} does not fit a scan at {scan:%H:%M}")
    return delay


def _moment(header: Dataset, kind: str) -> datetime | None:
    if not (clock := header.get(f"{kind}Time")):
        return None
    day = header.get(f"{kind}Date") or header.get("SeriesDate") or header.get("AcquisitionDate")
    return datetime.combine(DA(day) if day else date(2000, 1, 1), TM(clock))


def _date_and_time(text: str, zone: tzinfo | None = None) -> datetime:
    """On the scanner's own clock, as all other times in the header are."""
    stated = DT(text)
    moment = datetime.combine(stated.date(), stated.timetz())
    return (moment.astimezone(zone) if zone and moment.tzinfo else moment).replace(tzinfo=None)


def _private_text(header: Dataset, tag: int) -> str:
    """Files without value representations give private values as bytes."""
    value = header[tag].value if tag in header else None
    return (value.decode("ascii") if isinstance(value, bytes) else str(value or "")).strip(" \0")
