"""Columns of dates and times, however they are written, as microseconds."""

from typing import NamedTuple

import polars as pl

from paystreak.model.errors import OptionError, option, quoted
from paystreak.model.times import DAY, EARLIEST, LATEST, SECOND, epoch_unit, to_micros
from paystreak.orders.options import DateOrder
from paystreak.orders.tables.cells import as_text, blanked, encode

_ISO = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S%.f")
_PARTS = (
    r"^(?<day>.*?)(?:(?:^|T|[ ,]+(?:AT )?)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)? ?(?:(?<half>[AP])\.?M\.?)?"
    r" ?(?<zone>Z|UTC|GMT|[A-Z]{1,3}T)? ?"
    r"(?:(?<sign>[-+])(?<hours>[01]?[0-9])(?::?(?<minutes>[0-5][0-9]))?)?)?$"
)
_WORDS = r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? +|(?<digit>[0-9])(ST|ND|RD|TH)\b"

# The shapes that can be read one way only, with their marks turned into spaces.
_SURE = {
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{8}$": "%Y%m%d",
    r"^\d\d? [A-Z]+ \d{4}$": "%d %B %Y",
    r"^\d\d? [A-Z]+ \d\d$": "%d %B %y",
    r"^[A-Z]+ \d\d? \d{4}$": "%B %d %Y",
}
_ORDERS = {
    "dmy": {r"^\d\d? \d\d? \d{4}$": "%d %m %Y", r"^\d\d? \d\d? \d\d$": "%d %m %y"},
    "mdy": {r"^\d\d? \d\d? \d{4}$": "%m %d %Y", r"^\d\d? \d\d? \d\d$": "%m %d %y"},
    "ymd": {r"^\d\d \d\d? \d\d?$": "%y %m %d"},
}


class Times(NamedTuple):
    """Local times in microseconds, null where unreadable, and their offsets from UTC if any."""

    local: pl.Series
    offsets: pl.Series | None = None
    notes: tuple[str, ...] = ()


def read_times(columns: list[pl.Series], order: DateOrder | None, source: str) -> Times:
    """The times in one column, or in a column of dates and one of times of day."""
    if len(columns) == 1:
        times = _read_column(columns[0], order, source)
    else:
        date, clock = sorted(columns, key=_is_clock)
        times = _read_column(date, order, source)
        if _is_clock(clock):
            of_day = _from_text("1970-01-01 " + as_text(clock), None, source)
            local = times.local // DAY * DAY + of_day.local
            times = Times(local, of_day.offsets, times.notes)
        elif not clock.dtype.is_numeric() and not as_text(clock).str.contains(r"^\d{0,6}$").all():
            times = _read_column(clock, order, source)  # It has the date in it as well.
        else:
            note = f"{source}: column {clock.name!r} has no times such as 17:05, and was not used."
            times = times._replace(notes=(*times.notes, note))
    local = times.local
    return times._replace(local=blanked(local, (local < EARLIEST) | (local > LATEST)))


def _is_clock(column: pl.Series) -> bool:
    """Whether a column holds times of day. A workbook puts those on its day zero."""
    clocks = as_text(column.drop_nulls().head(20)).str.contains(r"^(1899-12-3\d )?\d\d?:\d\d")
    return bool(clocks.any())


def _read_column(column: pl.Series, order: DateOrder | None, source: str) -> Times:
    place = f"{source}, column {column.name!r}"
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        local = column.dt.replace_time_zone(None).dt.epoch("us")
        return Times(local, local - column.dt.epoch("us"))
    if column.dtype in (pl.Datetime, pl.Date):
        return Times(column.dt.epoch("us"))
    if column.dtype.is_numeric():
        return _from_numbers(column, order, place)
    if _is_clock(column):
        raise OptionError(
            f"{place} holds times of day with no date. Give `time` twice, for the date and for "
            "the time, or `time='none'`."
        )
    text = as_text(column)
    if text.drop_nulls().head(20).str.contains(r"^\d+([.,]\d+)?$").mean() not in (None, 0):
        numbers = text.str.replace(",", ".").cast(pl.Decimal(38, 9), strict=False)
        if numbers.count() > text.count() / 2:
            return _from_numbers(numbers, order, place)
    return _from_text(text, order, place)


def _from_numbers(numbers: pl.Series, order: DateOrder | None, place: str) -> Times:
    floats = numbers.cast(pl.Float64).fill_nan(None)
    typical = float(floats.median() or 0)  # type: ignore[arg-type]
    for size, layout in ((1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S")):
        if 1900_00_00 * size < typical < 2100_00_00 * size:
            return Times(_parse(numbers.cast(pl.Int64, strict=False).cast(pl.String), layout))
    if 20_000 < typical < 80_000:
        seconds = (floats * (DAY // SECOND)).round()
        local = (seconds * SECOND + to_micros("1899-12-30")).cast(pl.Int64, strict=False)
        return Times(local, None, (f"{place}: numbers were read as a spreadsheet's dates.",))
    if 10**4 < typical < 10**8 and (order or "date" in numbers.name.lower()):
        # No shop's dates lie in the early 1970s: these are 140324 or 14032024.
        digits = numbers.cast(pl.Int64, strict=False).cast(pl.String)
        digits = digits.str.zfill(6 if typical < 10**6 else 8)
        return _from_text(digits.str.replace(r"^(..)(..)", "$1-$2-"), order, place)
    unit, nanoseconds = epoch_unit(typical)
    local = (floats * (nanoseconds / 1000)).round().cast(pl.Int64, strict=False)
    return Times(local, None, (f"{place}: numbers were read as {unit} since 1970.",))


def _parse(text: pl.Series, layout: str) -> pl.Series:
    return text.str.to_datetime(layout, time_unit="us", strict=False, cache=False).dt.epoch("us")


def _from_text(text: pl.Series, order: DateOrder | None, place: str) -> Times:
    if text.str.contains(r"^\d{4}-").all():
        for layout in _ISO:
            if not _parse(text.drop_nulls().head(1), layout).has_nulls():
                local = _parse(text, layout)
                if local.null_count() == text.null_count():
                    return Times(local)
    codes, firsts = encode(text)
    tidy = text.gather(firsts).str.to_uppercase().str.replace_all(r"\s+", " ")
    parts = tidy.str.replace(" 1899-12-3. ", " ").str.extract_groups(_PARTS).struct.unnest()
    days, notes = _read_days(parts["day"], order, place)
    clocks = parts.select(clock=_time_of_day(), offset=_offset())
    offsets = clocks["offset"]
    local = (days + clocks["clock"]).gather(codes)
    return Times(local, offsets.gather(codes) if offsets.count() else None, notes)


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64).fill_null(0)


def _time_of_day() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    hours = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(half.is_not_null() & (hour <= 12))
        .then(hour % 12 + 12 * (half == "P").cast(pl.Int64))
    )
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    return ((hours * 60 + _number("minute")) * 60 + _number("second")) * SECOND + micros


def _offset() -> pl.Expr:
    size = (_number("hours") * 60 + _number("minutes")) * 60 * SECOND
    return (
        pl.when(pl.col("sign") == "-")
        .then(-size)
        .when((pl.col("sign") == "+") | pl.col("zone").is_in(["Z", "UTC"]))
        .then(size)
    )


def _read_days(
    written: pl.Series, order: DateOrder | None, place: str
) -> tuple[pl.Series, tuple[str, ...]]:
    """Midnight of each day. The whole column has one order: that which reads the most of it."""
    codes, firsts = encode(written)
    days = written.gather(firsts)
    spaced = days.str.replace_all(_WORDS, "${digit}").str.replace_all(r"[-/., ]+", " ")
    spaced = spaced.str.strip_chars().str.replace("SEPT ", "SEP ")
    # A short year comes first only where dashes suggest it.
    orders = [order] if order else ["dmy", "mdy", *["ymd"] * days.str.contains("-").any()]
    readings = {name: _read_shapes(spaced, _SURE | _ORDERS[name]) for name in orders}
    best = max(readings.values(), key=pl.Series.count)
    rivals = [name for name, read in readings.items() if read.count() == best.count()]
    differs = pl.DataFrame({name: readings[name].ne_missing(best) for name in rivals})
    doubtful = days.filter(differs.select(pl.any_horizontal(pl.all())).to_series())
    if not len(doubtful):
        return best.gather(codes), ()
    doubt = f"{place}: {quoted(doubtful[0])} can be read in more than one order"
    if "dmy" in rivals and doubtful.str.contains(".", literal=True).all():
        return best.gather(codes), (f"{doubt}. The day was put first; if not, give `date_order`.",)
    raise OptionError(f"{doubt}. Give {' or '.join(option('date_order', o) for o in rivals)}.")


def _read_shapes(text: pl.Series, shapes: dict[str, str]) -> pl.Series:
    days = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for shape, layout in shapes.items():
        if (fits := text.str.contains(shape)).any():
            days = days.fill_null(_parse(blanked(text, ~fits), layout))
    return days
