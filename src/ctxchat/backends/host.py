"""Reading `OLLAMA_HOST` the way Ollama does."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from ctxchat.core.errors import UsageError

DEFAULT_PORT = 11434
_NAME = re.compile(r"(?![\d.]+\Z)[\w-]{1,63}(\.[\w-]{1,63})*\.?")


@dataclass(frozen=True)
class Host:
    url: str
    local: bool
    """On this machine, so the chat does not leave it and proxies do not apply."""

    @classmethod
    def parse(cls, text: str | None) -> "Host":
        given = (text or "").strip().strip("\"'").strip()
        scheme, has_scheme, rest = given.partition("://")
        if not has_scheme:
            scheme, rest = "http", given
        scheme = scheme.lower()
        address, _, path = rest.partition("/")
        if "@" in address:
            raise UsageError(
                "An Ollama address cannot hold a user name or password. Write it like https://host."
            )
        if _address(address) is not None and ":" in address:
            address = f"[{address}]"
        try:
            if (
                scheme not in ("http", "https")
                or re.search("[ ?#]", rest)
                or not rest.isprintable()
            ):
                raise ValueError(given)
            parts = urlsplit(f"//{address}")
            name, port = parts.hostname or "127.0.0.1", parts.port
            if not (_address(name) or _NAME.fullmatch(name)):
                raise ValueError(given)
        except ValueError:
            raise UsageError(
                f"{given!r} is not an Ollama address. Write it like 127.0.0.1:11434 or https://host."
            ) from None
        if port is None:
            port = {"http": 80, "https": 443}[scheme] if has_scheme else DEFAULT_PORT
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(name, name)
        ip = _address(name)
        local = ip.is_loopback if ip else name == "localhost"
        name = f"[{name}]" if ":" in name else name
        return cls(f"{scheme}://{name}:{port}/{path}".rstrip("/"), local)


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
