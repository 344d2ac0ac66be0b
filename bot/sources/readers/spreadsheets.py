"""An Excel workbook as text: a heading for each sheet, and a line for each row."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial
from typing import IO, Any

from bot.sources.readers.base import MAX_SHEET_CELLS, joined, one_line
from bot.sources.readers.office import office_archive
from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

WIDEST_GAP = 20
"""Empty cells in a row. They are kept up to here, so that a value stays under its header."""

FORMAT_PIECE = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>General|[#0?][#0?,]*(?:\.[#0?]*)?|\.[#0?]+)|(?P<plain>.)"
)
ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def xlsx_text(data: bytes) -> str:
    import openpyxl

    archive = office_archive(data, N_("an Excel workbook"), ".xls")
    # It warns of each feature that it would lose if it saved the file.
    warnings.filterwarnings("ignore", module="openpyxl")
    # It gives a cell's saved result or its formula, but never both.
    opened = partial(openpyxl.load_workbook, archive, read_only=True)
    with closing(opened(data_only=True)) as results, closing(opened(data_only=False)) as formulas:
        return joined(_lines(results, formulas, _is_uncalculated(archive)))


def _is_uncalculated(archive: IO[bytes]) -> bool:
    """Some libraries save 0 as every formula's result, and ask Excel to work out the real one."""
    with zipfile.ZipFile(archive) as parts:
        books = (parts.read(name) for name in parts.namelist() if name.endswith("workbook.xml"))
        return any(re.search(rb'fullCalcOnLoad="(1|true)"', book) for book in books)


def _lines(results: Any, formulas: Any, is_uncalculated: bool) -> Iterator[str]:
    shown = partial(_shown, is_uncalculated=is_uncalculated)
    cells = 0
    for sheet, written in zip(results.worksheets, formulas.worksheets, strict=True):
        heading = f"\n# Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}"
        # The size that a sheet declares may be far too large, or too small.
        sheet.reset_dimensions()
        written.reset_dimensions()
        for row, formula_row in zip(sheet.rows, written.rows, strict=True):
            if (cells := cells + max(len(row), 1)) > MAX_SHEET_CELLS:
                raise Unreadable(
                    N_("it spans more than {most:,} cells: split it", most=MAX_SHEET_CELLS)
                )
            line = " | ".join(map(shown, row, formula_row))
            if line := re.sub(rf"( \| ){{{WIDEST_GAP},}}", " | … | ", line.rstrip(" |")).strip():
                yield f"{heading}\n{line}" if heading else line
                heading = ""


def _shown(cell: Any, written: Any, is_uncalculated: bool) -> str:
    value = cell.value
    # An empty cell of the type "str" holds a saved result of "".
    is_unsaved = (value is None and cell.data_type != "str") or (is_uncalculated and value == 0)
    if written.data_type == "f" and is_unsaved:
        formula = getattr(written.value, "text", written.value)  # An array formula is an object.
        return f"(formula with no saved result: {one_line(formula)})"
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        sign = "-" if value < timedelta() else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime | time):
        # Excel's usual date format follows the viewer's country. ISO 8601 reads one way only.
        moment = value.isoformat(timespec="seconds" if value.second else "minutes")
        return moment.removesuffix("T00:00").replace("T", " ")
    return one_line(value)


def _number(value: float, number_format: str) -> str:
    """With the format's decimals, zeros, percent and units. Under any rarer format, in full."""
    general = f"{value:.15g}"
    sections = number_format.split(";")
    own_section = value < 0 and len(sections) > 1 and re.search("[#0]", sections[1])
    pieces = list(FORMAT_PIECE.finditer(sections[1 if own_section else 0]))
    patterns = [piece["digits"] for piece in pieces if piece["digits"]]
    if len(patterns) != 1 or patterns[0].endswith(",") or re.search(r"\[[<>=]|,\"", number_format):
        return general
    amount = abs(Decimal(general)) * 100 ** sum(piece["plain"] == "%" for piece in pieces)
    digits = _digits(amount, patterns[0])
    shown = "".join(digits if it["digits"] else it[it.lastgroup] for it in pieces if it.lastgroup)
    # A format may show a loss by its colour alone.
    is_signed = own_section and re.search(r"[-−(]", shown)
    return f"{'-' if value < 0 and not is_signed else ''}{shown.strip()}"


def _digits(amount: Decimal, pattern: str) -> str:
    if pattern == "General":
        return f"{amount:f}"
    whole, _, decimals = pattern.partition(".")
    rounded = ROUNDING.quantize(amount, Decimal(1).scaleb(-len(decimals)))
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    return before.zfill(whole.count("0")) + (f".{after}" if after else "")
