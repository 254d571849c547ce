"""Ollama's guard against web pages, which the proxy must keep since it rewrites `Host`."""

import ipaddress
import re
import socket
from urllib.parse import urlsplit

_LOCAL_SUFFIXES = (".localhost", ".local", ".internal")
_LOCAL_ORIGIN = r"https?://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?"
_APP_ORIGIN = r"(app|file|tauri|vscode-webview|vscode-file)://.*"


class OriginGuard:
    def __init__(self, ollama_origins: str) -> None:
        """`ollama_origins` is the value of `OLLAMA_ORIGINS`: origins with `*`, between commas."""
        listed = [origin.strip() for origin in ollama_origins.strip().strip("\"'").split(",")]
        extra = [re.escape(origin).replace(r"\*", ".*") for origin in listed if origin]
        self._origins = re.compile("|".join([_LOCAL_ORIGIN, _APP_ORIGIN, *extra]), re.IGNORECASE)
        self._names = {"", "localhost", socket.gethostname().lower()}

    def objection(self, host: str, origin: str) -> str:
        """Why a request with these headers is refused, if it is."""
        if not self._is_local(host):
            return "its Host header names another machine. Call it as 127.0.0.1 or localhost."
        if origin and not self._origins.fullmatch(origin):
            return "its Origin is not allowed. To allow that site, add it to OLLAMA_ORIGINS."
        return ""

    def _is_local(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        try:
            return ipaddress.ip_address(name).is_private
        except ValueError:
            return name in self._names or name.endswith(_LOCAL_SUFFIXES)
