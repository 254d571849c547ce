"""A server's address, read the way Ollama reads `OLLAMA_HOST`, and the credentials for it."""

import ipaddress
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urlsplit

from ctxchat.core.errors import UsageError
from ctxchat.core.masking import masked

DEFAULT_PORT = 11434
KEY_VARIABLES = ("CTXCHAT_API_KEY", "OLLAMA_API_KEY")
_NAME = re.compile(r"(?![\d.]+\Z)[\w-]{1,63}(\.[\w-]{1,63})*\.?")


@dataclass(frozen=True)
class Credentials:
    variable: str | None
    """The environment variable that holds the key. `None` for a password in the address."""
    header: str = field(repr=False)
    secrets: tuple[bytes, ...] = field(repr=False)
    """What must be masked if a server repeats it."""


@dataclass(frozen=True)
class Host:
    url: str
    """The address, without credentials or a trailing `/v1`."""
    local: bool
    """Whether it is on this machine, so the chat does not leave it and proxies do not apply."""
    credentials: Credentials | None = None

    @classmethod
    def parse(cls, text: str | None, environ: Mapping[str, str] = {}) -> "Host":
        """Read an address, and take a key for it from `environ`.

        Pass `environ` only for a host that the user named, since its key is sent there.
        An error never repeats `text`: a mistyped password cannot be told from a mistyped address.
        """
        given = (text or "").strip().strip("\"'").strip()
        scheme, has_scheme, rest = given.partition("://")
        if not has_scheme:
            scheme, rest = "http", given
        scheme = scheme.lower()
        login, has_login, rest = rest.rpartition("@")
        if "/" in login:
            raise UsageError("In an address, write a password's / as %2F, and a path's @ as %40.")
        address, _, path = rest.partition("/")
        if _address(address) is not None and ":" in address:
            address = f"[{address}]"
        try:
            if (
                scheme not in ("http", "https")
                or re.search("[ ?#]", rest)
                or not given.isprintable()
                or (has_login and not address)
            ):
                raise ValueError
            parts = urlsplit(f"//{address}")
            name, port = parts.hostname or "127.0.0.1", parts.port
            if not (_address(name) or _NAME.fullmatch(name)):
                raise ValueError
        except ValueError:
            raise UsageError(
                "That is not a server's address. Write it like 127.0.0.1:11434 or https://host."
            ) from None
        if port is None:
            port = {"http": 80, "https": 443}[scheme] if has_scheme else DEFAULT_PORT
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(name, name)
        ip = _address(name)
        local = ip.is_loopback if ip else name == "localhost"
        name = f"[{name}]" if ":" in name else name
        url = f"{scheme}://{name}:{port}/{path}".rstrip("/").removesuffix("/v1")
        return cls(url, local, _basic(login) if login else _bearer(environ))

    def without_secrets(self, answer: bytes) -> bytes:
        """The answer with our credentials masked, since some servers quote them in an error."""
        return masked(answer, self.credentials.secrets if self.credentials else ())


def _basic(login: str) -> Credentials:
    user, _, password = map(unquote_to_bytes, login.partition(":"))
    encoded = b64encode(b"%s:%s" % (user, password))
    return Credentials(None, f"Basic {encoded.decode()}", (encoded, password or user or encoded))


def _bearer(environ: Mapping[str, str]) -> Credentials | None:
    for variable in KEY_VARIABLES:
        if key := environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds characters that no key has.", "Set it again.")
            return Credentials(variable, f"Bearer {key}", (key.encode(),))
    return None


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
