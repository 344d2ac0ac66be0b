"""The parts of an English time phrase. Where several match, the longest wins."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from bot.schedule.schedule import UNIT_SECONDS
from bot.schedule.vocabulary import (
    CLEAR_CLOCK,
    CLOCK,
    CLOCK_RANGE,
    MONTH,
    MONTH_NUMBERS,
    NUMBER,
    WEEKDAY,
    WEEKDAY_NUMBERS,
    Match,
    Part,
    any_of,
    clock,
    list_of,
    number,
    pattern,
    register,
)
from bot.schedule.when import LAST, Clock, Span, When
from bot.text.i18n import N_

PARTS: list[Part] = []
WORD_END = r"(?![\wÀ-ɏ@]|'s|[:./]\d|-[a-z]{3})"
part = partial(register, PARTS, WORD_END)


# Lengths of time

UNIT_SPELLINGS = {
    "second": "s sec secs second seconds",
    "minute": "m min mins minute minutes",
    "hour": "h hr hrs hour hours",
    "day": "d day days",
    "week": "w wk wks week weeks",
    "fortnight": "fortnight fortnights",
    "month": "mo month months",
    "quarter": "quarter quarters",
    "year": "y yr yrs year years",
}
UNITS = {word: unit for unit, words in UNIT_SPELLINGS.items() for word in words.split()}
SECONDS_IN = UNIT_SECONDS | {"fortnight": 2 * UNIT_SECONDS["week"]}
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
UNIT = any_of(UNITS) + "(?![a-z])"
HALF = " and a half"
FRACTIONS = {"half an ?": 0.5, "half a ": 0.5, "a half ": 0.5, "(?:a )?quarter of an ": 0.25}
FRACTION = any_of(FRACTIONS)
AMOUNT = rf"(?:{FRACTION}|{NUMBER}(?:{HALF})? ?){UNIT}(?:{HALF})?"
DURATION = rf"(?:\d\d?h\d\d\b|{AMOUNT}(?:,? ?(?:and )?{AMOUNT}){{0,3}})"
AMOUNTS = pattern(rf"(?:({FRACTION})|({NUMBER})({HALF})? ?)({UNIT})({HALF})?")
DAY = timedelta(days=1)


def _length(words: str) -> timedelta | Span:
    if words[-1].isdigit():
        words += "m"  # 1h30
    seconds = months = 0.0
    units = set()
    for fraction, digits, half, spelling, late_half in AMOUNTS.findall(words):
        count = number(digits) if digits else 0.25 if "quarter" in fraction else 0.5
        count += 0.5 if half or late_half else 0
        units.add(unit := UNITS[spelling])
        seconds += count * SECONDS_IN.get(unit, 0)
        months += count * MONTHS_IN.get(unit, 0)
    if months and (seconds or months % 1):
        raise ValueError(
            N_("Months differ in length, so give “{words}” in days or weeks.", words=words)
        )
    if months:
        return Span(months=int(months))
    length = timedelta(seconds=round(seconds))
    by_the_clock = units & {"hour", "minute", "second"} or length % DAY or not length
    return length if by_the_clock else Span(days=length.days)


@part(rf"(?:in|after) (?:about )?(?P<a>{DURATION})(?:'s?)?(?: time| from now)?")
@part(rf"(?P<a>{DURATION}) (?:from now|later)")
def _from_now(match: Match) -> When:
    return When.after(_length(match["a"]))


@part(rf"(?:once )?(?:every|each) ~?({DURATION})")
def _every_so_long(match: Match) -> When:
    return When.every(_length(match[1]))


LONG_UNIT = any_of(UNIT_SPELLINGS)
OTHER = "(?:other|second|2nd)"


@part(rf"(?:(?:once )?(?:every|each|of every|of each)|once (?:an?|per)) ({OTHER} )?({LONG_UNIT})")
def _every_unit(match: Match) -> When:
    return When.every(_length(f"{2 if match[1] else 1} {match[2]}"))


ADVERBS = {
    "hourly": "1h",
    "daily": "1d",
    "everyday": "1d",
    "weekly": "1w",
    "biweekly": "2w",
    "fortnightly": "2w",
    "monthly": "1mo",
    "quarterly": "3mo",
    "yearly": "1y",
    "annually": "1y",
    "every half hour": "30m",
    "half-hourly": "30m",
}
ADVERB = any_of([*ADVERBS, "nightly"])


@part(f"@?({ADVERB})")
def _adverb(match: Match) -> When:
    if match[1] == "nightly":
        return When(recurring=True, daypart="night")
    return When.every(_length(ADVERBS[" ".join(match[1].split())]))


@part(rf"(?:twice|({NUMBER}) ?(?:times|x)) (?:(?:an?|per) (hour|day|week)|daily)")
def _times_per(match: Match) -> When:
    times = number(match[1]) if match[1] else 2
    seconds = UNIT_SECONDS[match[2] or "day"] / times if times else 0
    return When.every(timedelta(seconds=round(seconds)))


# Days

DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1, "tmrw": 1, "tmr": 1, "tomorow": 1}
DAYPART = "(?:morning|afternoon|evening|night|lunchtime)"
AND_DAYPART = rf"(?: (?P<daypart>{DAYPART})(?P<plural>s)?)?"
DAY_SETS = {"weekday": range(5), "work": range(5), "business": range(5), "weekend": (5, 6)}
DAY_SET = "(?:weekday|workday|work day|working day|business day|weekend)"
THROUGH = "(?: ?- ?| to | through | thru )"
WEEKDAY_OR_RANGE = rf"(?:{WEEKDAY}s?(?:{THROUGH}{WEEKDAY}s?)?|{DAY_SET}s?)\b"
WEEKDAY_RANGES = pattern(rf"({WEEKDAY})s?(?:{THROUGH}({WEEKDAY}))?")
PLURAL_DAYS = pattern(rf"days|weekends|{WEEKDAY}{THROUGH}")


@part(rf"(?P<after>(?:the )?day after )?(?P<day>{any_of(DAYS_AHEAD)}){AND_DAYPART}")
def _near_day(match: Match) -> When:
    days = DAYS_AHEAD[match["day"]] + bool(match["after"])
    return When(offset=Span(days), daypart=match["daypart"])


@part(rf"tonight|this ({DAYPART})")
def _later_today(match: Match) -> When:
    return When(offset=Span(0), daypart=match[1] or "night")


@part("next (week|month|year)")
def _next_unit(match: Match) -> When:
    if match[1] == "week":
        return When(weeks_ahead=1)
    return When(offset=Span(months=MONTHS_IN[match[1]]))


@part(
    rf"(?:on |at (?=weekends))?(?P<lead>(?:every|each)(?P<other> other)? |next |this (?:coming )?)?"
    rf"(?P<days>{list_of(WEEKDAY_OR_RANGE)}){AND_DAYPART}"
)
def _weekdays(match: Match) -> When:
    lead, names = match["lead"] or "", match["days"]
    recurring = lead.startswith("e") or bool(match["plural"] or PLURAL_DAYS.search(names))
    return When(
        weekdays=(5,) if names == "weekend" and not recurring else _weekday_numbers(names),
        daypart=match["daypart"],
        recurring=recurring,
        period=Span(14) if match["other"] else None,
        not_today=lead.startswith("next"),
    )


@part(rf"in (?P<count>{NUMBER}) weeks?,? (?:on )?(?P<day>{WEEKDAY}){AND_DAYPART}")
@part(rf"(?:on )?(?P<day>{WEEKDAY}) in (?P<count>{NUMBER}) weeks?{AND_DAYPART}")
def _weekday_weeks_ahead(match: Match) -> When:
    if (weeks := number(match["count"])) % 1 or not weeks:
        raise ValueError(N_("Give whole weeks, or a date."))
    weekdays = _weekday_numbers(match["day"])
    return When(weeks_ahead=int(weeks), weekdays=weekdays, daypart=match["daypart"])


def _weekday_numbers(names: str) -> tuple[int, ...]:
    days = {day for word, numbers in DAY_SETS.items() if word in names for day in numbers}
    for first, last in WEEKDAY_RANGES.findall(names):
        start, end = WEEKDAY_NUMBERS[first[:3]], WEEKDAY_NUMBERS[(last or first)[:3]]
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return tuple(sorted(days))


def _skipped_days(match: Match) -> When:
    if match["daypart"]:
        raise ValueError(N_("I can leave out only whole days, as in “except Sunday”."))
    return When(skipped=_weekday_numbers(match["days"]))


EXCEPT = "(?:except|excluding|but not|apart from|other than)"
# These are common words, so they count only in "every day but Sunday" and "not on Sundays".
BUT_OR_NOT = r"(?<=every\sday\s)but|(?:not|never|skip|skipping)(?=(?: on| at)? \w+s\b)"
SKIPPED_DAYS = Part(
    pattern(
        rf"(?:{EXCEPT}|{BUT_OR_NOT})(?: for)?(?: on| at)?(?: the)? "
        rf"(?P<days>{list_of(WEEKDAY_OR_RANGE)}){AND_DAYPART}{WORD_END}"
    ),
    _skipped_days,
)


NTH = {"first": 1, "second": 2, "third": 3, "fourth": 4, "last": LAST}
NTH |= {"1st": 1, "2nd": 2, "3rd": 3, "4th": 4}
OF_THE_MONTH = " of (?:the|each|every) month"
MONTHLY = When(recurring=True, period=Span(months=1))


@part(rf"(?:on )?(?:the |every )?({any_of(NTH)}) ({WEEKDAY}){OF_THE_MONTH}")
@part(rf"(?:monthly|every month) on the ({any_of(NTH)}) ({WEEKDAY})")
def _nth_weekday(match: Match) -> When:
    return replace(MONTHLY, nth=NTH[match[1]], weekdays=(WEEKDAY_NUMBERS[match[2][:3]],))


@part(rf"every (?:second|2nd) {WEEKDAY}")
def _every_second_weekday(match: Match) -> When:
    raise ValueError(N_("Say “every other Tuesday” or “the second Tuesday of the month”."))


ORDINAL = r"\d\d?(?:st|nd|rd|th)"
MONTH_DAY = rf"(?:the )?(?:{ORDINAL}|first|last day|end)"
MONTH_DAYS = pattern(r"\d+|first|last|end")


@part(rf"(?:on |at |every )?({list_of(MONTH_DAY)})(?: day)?{OF_THE_MONTH}")
@part(rf"(?:on (?=the|\d)|every (?=\d))({list_of(f'(?:the )?(?:{ORDINAL}|last day)')})")
def _days_of_month(match: Match) -> When:
    named = {"first": 1, "last": LAST, "end": LAST}
    days = tuple(named.get(word) or int(word) for word in MONTH_DAYS.findall(match[1]))
    if "every" in match[0] or "each" in match[0]:
        return When(recurring=True, days=days)
    return When(days=days)


# Dates

DATE_LEAD = "(?:on |(?P<every>every) )?"
DAY_NUMBER = r"(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)?"
YEAR = r"(?:,? (?P<year>(?:19|20)\d\d|(?![012]\d(?:00|15|30|45))\d{4}))?"


@part(rf"{DATE_LEAD}{DAY_NUMBER} ?(?:of )?(?P<month>{MONTH}){YEAR}")
@part(rf"{DATE_LEAD}(?P<month>{MONTH})\.? {DAY_NUMBER}(?! ?[ap]m\b){YEAR}")
def _named_date(match: Match) -> When:
    return When(
        days=(int(match["day"]),),
        month=MONTH_NUMBERS[match["month"][:3]],
        year=int(match["year"]) if match["year"] else None,
        recurring=bool(match["every"]),
    )


@part(
    r"(?:on |at )?(\d{4})[-/](\d\d?)[-/](\d\d?)"
    r"(?:(?:t| )(\d\d):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?! ?[ap]\.?m\b)(z|[+-]\d\d(?::?\d\d)?)?)?"
)
def _iso_date(match: Match) -> When:
    year, month, day, hour, minute, second, offset = match.groups()
    return When(
        year=int(year),
        month=int(month),
        days=(int(day),),
        clocks=(Clock(int(hour), int(minute), second=int(second or 0)),) if hour else None,
        zone=offset and f"utc{offset.strip('z')}",
    )


@part(r"(?:on )?(\d\d?)/(\d\d?)(?:/(\d{4}|\d\d))?")
@part(r"(?:on )?(\d\d?)[.-](\d\d?)[.-](\d{4})")
def _numeric_date(match: Match) -> When:
    day, month = int(match[1]), int(match[2])
    # Dates with dots put the day first wherever they are used.
    if day != month and max(day, month) <= 12 and "." not in match[0]:
        problem = N_(
            "“{date}” could be day/month or month/day. Name the month: “3 April”.", date=match[0]
        )
        return When(days=(day,), problem=problem)
    if month > 12:
        day, month = month, day
    year = match[3] and int(match[3] if len(match[3]) == 4 else f"20{match[3]}")
    return When(days=(day,), month=month, year=year or None)


# Times of day

CLOCKS = pattern(CLOCK)
AT = "(?:at (?:about |around )?|@ ?|around )"
# After a comma, a bare number is more likely the start of the message.
MORE_CLOCKS = rf"(?: ?[,/] ?(?:{CLEAR_CLOCK}|{CLOCK}(?=,| and))|,? (?:and|&) (?:at )?{CLOCK})"


@part(rf"(?:{AT}(?={CLOCK})|(?={CLEAR_CLOCK}))({CLOCK}{MORE_CLOCKS}{{0,11}})(?: sharp)?")
def _clocks(match: Match) -> When:
    return When(clocks=tuple(map(clock, CLOCKS.findall(match[1]))))


def _bare_clock(match: Match) -> When:
    hour, minute = int(match[1] or match[3]), int(match[2] or match[4])
    return When(clocks=(Clock(hour, minute, certain=bool(match[3]) or hour > 12),))


# Only straight after a day. "2027" there is a year, and "1040" or "12.50 euros" may be anything.
BARE_CLOCK = Part(
    pattern(
        rf"(?:at )?(?:([01]?\d|2[0-3])\.([0-5]\d)|(0\d|1\d|2[0-3])(00|15|30|45)){WORD_END}"
        r"(?!\.| ?(?:[$€£%]|(?:euros?|eur|usd|dollars?|pounds?|kg|km)\b))"
    ),
    _bare_clock,
)


@part(rf"{AT}?(?:a )?(half|quarter) (past|to) ({CLOCK})")
def _past_or_to(match: Match) -> When:
    hour, minute, certain, _ = clock(match[3])
    minute += 30 if match[1] == "half" else 15
    if match[2] == "to":
        hour, minute = (hour - 1) % 24 if certain else hour - 1 or 12, 60 - minute
    elif hour == 24:
        hour = 0
    return When(clocks=(Clock(hour, minute, certain),))


@part(rf"(?:in the|at|(every|each)) ({DAYPART})(s)?")
def _daypart(match: Match) -> When:
    return When(daypart=match[2], recurring=bool(match[1] or match[3]))


@part(rf"(?:between |from |(?={CLOCK} ?- ?{CLEAR_CLOCK})){CLOCK_RANGE}")
def _window(match: Match) -> When:
    return When(window=(clock(match["start"]), clock(match["end"])))


# Cron

CRON_FIELD = r"[\d*][\d*,/-]{0,99}"
CRON_NAMED_FIELD = rf"(?:[\d*,/#l-]|{any_of([*MONTH_NUMBERS, *WEEKDAY_NUMBERS])}){{1,99}}+"


@part(rf"(?:cron:? )?(`?)({CRON_FIELD} {CRON_FIELD}(?: {CRON_NAMED_FIELD}){{3}})\1")
def _cron(match: Match) -> When:
    return When(cron=" ".join(match[2].upper().split()), recurring=True)
