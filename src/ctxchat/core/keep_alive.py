"""How long a model stays in memory: a number of seconds, or a duration such as `1h30m`."""

import re

_UNIT_S = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_PART = rf"({_NUMBER})({'|'.join(_UNIT_S)})"


def is_plain_seconds(keep_alive: str) -> bool:
    return re.fullmatch(f"-?{_NUMBER}", keep_alive) is not None


def seconds_in(keep_alive: str) -> float | None:
    """Negative means for ever. `None` if the text is no duration."""
    if is_plain_seconds(keep_alive):
        return float(keep_alive)
    if not re.fullmatch(f"-?(?:{_PART})+", keep_alive):
        return None
    total = sum(float(number) * _UNIT_S[unit] for number, unit in re.findall(_PART, keep_alive))
    return -total if keep_alive.startswith("-") else total
