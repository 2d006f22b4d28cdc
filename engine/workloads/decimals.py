"""Parses decimal numbers as spreadsheets save them."""

import re
from decimal import Decimal

# Maps the full-width characters that Chinese input methods produce to ASCII.
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)} | {0xD7: ord("x")}
_SCIENTIFIC = re.compile(r"[1-9](?:\.([0-9]{1,30}))?[Ee]\+?([0-9]{1,2})")
# The group separator is unambiguous if a different decimal separator follows.
_GROUPED_DECIMAL = re.compile(r"([0-9]{1,3}([,.'\s])[0-9]{3}(?:\2[0-9]{3}){0,4})(?!\2)[.,]([0-9]+)")


def convert_full_width(text: str) -> str:
    return text.translate(_FULL_WIDTH_TO_ASCII)


def normalize_integer(text: str) -> str:
    """Return the digits of an integer that a spreadsheet saved as a float. Other `text` is returned unchanged."""
    # 4.096E+03 has every digit, but 4.10E+03 may have been rounded.
    if (match := _SCIENTIFIC.fullmatch(text)) and len(match[1] or "") >= int(match[2]):
        number = Decimal(text)
        if number == int(number):
            return str(int(number))
    # 64.0 is 64, but the point in 64.000 may be a group separator.
    return re.sub(r"\.00?$", "", text)


def parse_decimal(cell: str, delimiter: str) -> float | None:
    """Return the number in `cell` of a CSV file with this `delimiter`, or None if it has no unambiguous number."""
    try:
        # Spreadsheets delimit with semicolons in the locales that have a decimal comma.
        return float(cell.replace(",", ".") if delimiter == ";" else cell)
    except ValueError:
        match = _GROUPED_DECIMAL.fullmatch(cell.strip())
        return float(f"{match[1].replace(match[2], '')}.{match[3]}") if match else None
