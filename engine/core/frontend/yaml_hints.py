"""Suggest a fix for a YAML syntax error from the text near it. The parser's messages rarely imply one."""

import re

QUOTE_HINT = 'quote a cell or formula that starts with a symbol or contains brackets, as in ">= 5"'

_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
# The punctuation that a Chinese input method produces, and its ASCII equivalent.
_FULL_WIDTH_PUNCTUATION = frozendict(
    {"\uff1a": ": ", "\uff0c": ", ", "\uff5b": "{", "\uff5d": "}", "\u3010": "[", "\u3011": "]"}
)
_NON_CODE = re.compile(r"(\bdoc: |#).*|\"[^\"]*\"")
_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


def suggest_syntax_fix(reason: str, content: bytes, line: int, column: int) -> str:
    """Return a hint for the parser error `reason` at the zero-based `line` and `column` of `content`.

    For a stream, `content` is only the first chunk.
    """
    lines = _LINE_END.split(content.decode(errors="replace"))
    error_line = lines[line] if line < len(lines) else ""
    if error_line.startswith("```"):
        return "remove the Markdown fence"
    if "tab" in reason or error_line[column : column + 1] == "\t":
        return "indent with spaces, not tabs"
    if re.search(r"(^|[\s\[{,])[>|%@`]", error_line[max(column - 2, 0) : column + 1]):
        return QUOTE_HINT
    # The parser may report the error only on the next line.
    for index in (index for index in (line, line - 1) if 0 <= index < len(lines)):
        code = _NON_CODE.sub("", lines[index])
        if "\N{IDEOGRAPHIC SPACE}" in code:
            return f"line {index + 1} has a full-width space, which YAML does not treat as whitespace"
        if character := next((character for character in _FULL_WIDTH_PUNCTUATION if character in code), None):
            return f"line {index + 1} has a full-width `{character}`; write `{_FULL_WIDTH_PUNCTUATION[character]}`"
    if (index := next((index for index, text in enumerate(lines) if _NO_BREAK_SPACE in text), -1)) >= 0:
        return f"line {index + 1} has a no-break space, which YAML does not treat as whitespace"
    if "mapping values" in reason and ": " in error_line[:column]:
        return "quote a string that contains `: `"
    if "cannot start any token" in reason:
        return f"indent with spaces, not tabs, and {QUOTE_HINT}"
    return f"check the indentation, and {QUOTE_HINT}"
