"""Finds when a limit lifts, in the many ways that vendors say it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.text.error_causes import plain_text

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_UNITS = {
    r"milliseconds?|ms": 0.001,
    r"seconds?|secs?|s|秒钟?": 1,
    r"minutes?|mins?|m|分钟?": 60,
    r"hours?|hrs?|h|个?小时": 3600,
    r"days?|d|天": 86400,
    r"weeks?|w": 604800,
}
# CST is left out: it is both China's and Chicago's.
_ZONES = {
    r"\bP[SD]?T\b|(?i:pacific)": "America/Los_Angeles",
    r"\bE[SD]?T\b|(?i:eastern)": "America/New_York",
    r"\bCES?T\b": "Europe/Berlin",
    r"\b[JK]ST\b": "Asia/Tokyo",
    r"\b(SGT|HKT)\b|(?i:beijing)|北京|台北": "Asia/Shanghai",
}
_CHINA = timezone(timedelta(hours=8))


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.ASCII)


# Only a time beside one of these counts, so that neither a log's timestamp nor "5 hour limit" is taken for the reset.
# "Retrying in 5s" is a program's own back-off, and says nothing about the limit.
_CUE = _pattern(
    r"\b(?:(?:quota|next)?_?reset|renew|refresh|refill|replenish|resume|restore|recover|lift|regain|come back"
    r"|try again|retry(?!ing)|wait|until|return(?= tomorrow)|remaining(?==\d+h)"
    r"|(?:available|back|ends?|frees? up|unlocks?|reopens?)(?= (?:again|at|on|in|after)\b))"
    r"|将[在于]|请(?!求)|等待|等到|重置|恢复|刷新|解除"
)
# Chinese also puts the time first: "3 小时后重置", "预计 10 月 5 日恢复".
_BEFORE_CUE = _pattern(r"[^,;。\n\"\]]{1,40}?(?:重置|恢复|刷新|解除|再试|再来|后)")
# A request's id may hold what looks like a delay, as in "…8268d9d6".
_ID = _pattern(r"\b(?=[a-z]{0,9}\d)[a-z\d]{18,80}\b|\b\w{8}(?:-\w{4}){3}-\w{12}\b")
# What follows these is about something else, such as the time of the error.
_PHRASE_END = re.compile(
    r"""(?<!\b[A-Z][a-z]{2})\. (?=[A-Z][a-z])|[。\n]|http|["'], ?\\*["']|(?i:time ?stamp: |request.?id|trace.?id)"""
)
_EPOCH = _pattern(r"""(?:\||reset[\w-]{0,12}[\\"' :=]{1,6}(?:at )?)(\d{10})(?:\d{3})?(?!\d)""")
_SECONDS = _pattern(
    r"""(?:resets?_(?:in_|after_)?seconds|retry[-_]?after(?:_seconds)?)[\\"']{0,2}[:=][\\"' ]{0,3}(\d{1,8})(?![\w.])"""
)
_AMOUNT = _pattern(rf"(?<![\d.])(\d{{1,7}}(?:\.\d{{1,12}})?|\ban?(?= )) ?({'|'.join(_UNITS)})(?![a-z])")
# "Every 5h" and "5 hour limit" give the length of a window, and not the time until its end.
_DURATION = _pattern(rf"(?<!every )(?:{_AMOUNT.pattern}(?:,? (?:and )?)?){{1,5}}(?![ -]?(?:window|limit|usage))")
_MONTH = rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_YEAR = r"(?:,? (?P<year>20\d\d))?"
_DATES = [
    _pattern(r"(?P<year>20\d\d)[-/年] ?(?P<month>\d\d?)[-/月] ?(?P<day>\d\d?)"),
    _pattern(r"(?<![\d:-])(?P<month>\d\d)-(?P<day>\d\d)(?= \d\d?:\d\d)(?P<year>)"),
    _pattern(rf"{_MONTH} (?P<day>\d\d?)(?:st|nd|rd|th)?\b(?!:){_YEAR}"),
    _pattern(rf"\b(?P<day>\d\d?)(?:st|nd|rd|th)? {_MONTH}{_YEAR}"),
    _pattern(r"(?<!\d)(?P<month>\d\d?) ?月 ?(?P<day>\d\d?)(?P<year>)"),
    # "2/5" alone counts attempts.
    _pattern(r"(?<!\d)(?P<month>\d\d?)/(?P<day>\d\d?)(?:/(?P<year>20\d\d)|(?=,? (?:at )?\d\d?(?::| ?[ap]m)))"),
    _pattern(r"\bon (?P<month>\d\d?)/(?P<day>\d\d?)(?P<year>)"),
]
_WEEKDAY = _pattern(rf"\b({'|'.join(_WEEKDAYS)})(?:s|rs?|(?:s|nes|rs|ur)?day)?\b|(?:周|星期)([一二三四五六日])")
_CLOCK = _pattern(
    r"(?<![\d:+])(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b| ?点(?!数))(?:(?::| ?点 ?)(?P<minute>\d\d)?)?"
    r"(?::(?P<second>\d\d)(?:\.\d{1,9})?)? ?(?:(?P<half>[ap])\.?m\b)?(?P<offset>Z\b|[+-]\d\d:?\d\d)?"
)
_OFFSET = _pattern(r"\b(?:UTC|GMT) ?([+-]\d\d?(?::?\d\d)?)?")


def read_reset(text: str, now: datetime, zone: tzinfo) -> datetime | None:
    """With no date or no year, the next such moment is meant; with no zone, usually `zone`."""
    text = _ID.sub(" ", plain_text(text))
    if epoch := _EPOCH.search(text):
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    if seconds := _SECONDS.search(text):
        return _after(now, int(seconds[1]))
    for cue in _CUE.finditer(text):
        phrase = _PHRASE_END.split(text[cue.end() : cue.end() + 100])[0]
        with suppress(ValueError, OverflowError):  # such as 25:00 or February 30th
            opens_with_delay = re.match(r"\w* (?:in|after) \d", phrase) and _delay(phrase, now)
            if found := opens_with_delay or _moment(phrase, now, zone) or _delay(phrase, now):
                return found
    for phrase in _BEFORE_CUE.findall(text):
        with suppress(ValueError, OverflowError):
            if found := _moment(phrase, now, zone) or (
                _delay(phrase, now) if re.search("(?<!稍)后$", phrase) else None
            ):
                return found
    return None


def _after(now: datetime, seconds: float) -> datetime:
    return now.astimezone(UTC) + timedelta(seconds=seconds)


def _delay(phrase: str, now: datetime) -> datetime | None:
    if not (duration := _DURATION.search(phrase)):
        return None
    seconds = sum(
        (1 if amount.isalpha() else float(amount)) * size
        for amount, unit in _AMOUNT.findall(duration[0])
        for names, size in _UNITS.items()
        if re.fullmatch(names, unit.lower())
    )
    return _after(now, seconds)


def _moment(phrase: str, now: datetime, host_zone: tzinfo) -> datetime | None:
    clock = _CLOCK.search(phrase)
    zone = _offset(clock["offset"]) if clock and clock["offset"] else _named_zone(phrase)
    zone = zone or (_CHINA if _is_chinese_vendors(phrase) else host_zone)
    today = now.astimezone(zone).date()
    at = _time_of_day(clock, phrase)
    days = list(_days(phrase, today)) or ([today, today + timedelta(days=1)] if at is not None else [])
    moments = [datetime.combine(day, at or time(), zone) for day in days]
    return next((moment for moment in moments if moment > now), moments[-1] if moments else None)


def _is_chinese_vendors(phrase: str) -> bool:
    """The CLIs write times in English, in the host's zone. Chinese vendors' servers write theirs in China's."""
    return bool(re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|[\u4e00-\u9fff]", phrase))


def _time_of_day(clock: re.Match[str] | None, phrase: str) -> time | None:
    if not clock:
        named = re.search(r"(?i)\b(midnight|noon)\b|零点", phrase)
        return time(12 if named[0].lower() == "noon" else 0) if named else None
    hour = int(clock["hour"])
    half = (clock["half"] or _chinese_half(hour, phrase)).lower()
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0))


def _chinese_half(hour: int, phrase: str) -> str:
    """Twelve o'clock at night is midnight, though the other hours of the evening are p.m."""
    if "凌晨" in phrase or (hour == 12 and "晚" in phrase):
        return "a"
    return "p" if re.search("下午|晚", phrase) else ""


def _days(phrase: str, today: date) -> Iterator[date]:
    """The days that the phrase may mean, earliest first."""
    if found := next(filter(None, (pattern.search(phrase) for pattern in _DATES)), None):
        month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
        for year in [int(found["year"])] if found["year"] else [today.year, today.year + 1]:
            yield date(year, month, int(found["day"]))
    elif found := _WEEKDAY.search(phrase):
        weekday = _WEEKDAYS.index(found[1].lower()) if found[1] else "一二三四五六日".index(found[2])
        first = today + timedelta(days=(weekday - today.weekday()) % 7)
        yield from (first, first + timedelta(days=7))
    elif re.search("(?i)tomorrow|明[天日早晚]|次日", phrase):
        yield today + timedelta(days=1)


def _named_zone(phrase: str) -> tzinfo | None:
    for name in re.findall(r"\b[A-Z][A-Za-z]+(?:/[A-Z][A-Za-z0-9_+-]+){1,2}", phrase):
        with suppress(ZoneInfoNotFoundError, OSError):
            return ZoneInfo(name)
    if offset := _OFFSET.search(phrase):
        return _offset(offset[1] or "Z")
    return next((ZoneInfo(name) for names, name in _ZONES.items() if re.search(names, phrase)), None)


def _offset(text: str) -> tzinfo:
    if not (found := re.fullmatch(r"([+-])(\d\d?):?(\d\d)?", text)):
        return UTC
    size = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timezone(size if found[1] == "+" else -size)
