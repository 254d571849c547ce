"""How a server writes a call's arguments into the prompt. It parses them and writes them anew."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any, Literal

from ctxchat.core.records import ToolCall
from ctxchat.core.tools import UNPARSED, arguments_of

# The odd blanks tell a server that copies the text from one that writes it anew.
_AWKWARD = (
    '{"z<é" :  "a<b>&\'\\"\\\\/ é你🙂 \\n\\t\\r\\b\\f\\u0001\\u007f\\u2028\\u2029", '
    '"B": [-12, true, null, [], {}, {"y": 9007199254740991, "x": ""}], "a": false}'
)
_SHORT_FLOATS = '{"s" : [2.0, 0.5, -123.456, 0.00012, 250000.0]}'
_LONG_FLOATS = '{"l" : [48.858370123456, 1234567.25, 12345678901.0]}'
SAMPLE_CALLS = tuple(ToolCall("f", text) for text in (_AWKWARD, _SHORT_FLOATS, _LONG_FLOATS))

_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_LARGEST_INTEGER = 2**53
"""Go reads every number as a float."""


@dataclass(frozen=True)
class Spelling:
    copied: bool = False
    """The text goes in as it was sent, and the other fields do not matter."""
    sorted_from: int | None = None
    """The depth from which an object's keys are sorted."""
    spaced: bool = False
    escapes: Literal["fewest", "go", "ascii"] = "fewest"
    drops_point: bool = False
    """2.0 is written as 2."""
    float_digits: int = 0
    """A float with more significant digits than this cannot be predicted."""


@lru_cache(maxsize=20_000)
def spelled(call: ToolCall, spelling: Spelling) -> str | None:
    """`None` for arguments that hold something of which the samples tell nothing."""
    arguments = arguments_of(call)
    if spelling.copied:
        return call.arguments if arguments and UNPARSED not in arguments else json.dumps(arguments)
    try:
        text = json.dumps(
            _as_read(arguments, spelling, 0),
            ensure_ascii=spelling.escapes == "ascii",
            separators=(", ", ": ") if spelling.spaced else (",", ":"),
        )
    except (ValueError, RecursionError):
        return None
    return text.translate(_GO_ESCAPES) if spelling.escapes == "go" else text


def spelling_in(prompt: str) -> Spelling | None:
    """From a rendered chat that holds `SAMPLE_CALLS`. `None` if it does not write them as JSON."""

    def shows(spelling: Spelling, calls: tuple[ToolCall, ...]) -> bool:
        return all((text := spelled(call, spelling)) and text in prompt for call in calls)

    choices: Any = product((None, 0, 1), (False, True), ("fewest", "go", "ascii"))
    for spelling in (Spelling(copied=True), *(Spelling(False, *choice) for choice in choices)):
        if shows(spelling, SAMPLE_CALLS[:1]):
            for (digits, samples), drops_point in product(((17, 3), (6, 2)), (False, True)):
                with_floats = replace(spelling, drops_point=drops_point, float_digits=digits)
                if shows(with_floats, SAMPLE_CALLS[:samples]):
                    return with_floats
            return spelling
    return None


def _as_read(value: Any, spelling: Spelling, depth: int) -> Any:
    if isinstance(value, dict):
        sorts = spelling.sorted_from is not None and depth >= spelling.sorted_from
        keys = sorted(value) if sorts else value
        return {key: _as_read(value[key], spelling, depth + 1) for key in keys}
    if isinstance(value, list):
        return [_as_read(item, spelling, depth + 1) for item in value]
    if isinstance(value, int) and abs(value) >= _LARGEST_INTEGER:
        raise ValueError("an integer that a float cannot hold")
    if isinstance(value, float):
        digits = spelling.float_digits
        written = f"{value:.{digits}g}"
        usual = 1e-4 <= abs(value) < 1e15 or repr(value) == "0.0"
        if not (digits and usual) or "e" in written or float(written) != value:
            raise ValueError("a float that servers write in different ways")
        return int(value) if spelling.drops_point and value.is_integer() else value
    return value
