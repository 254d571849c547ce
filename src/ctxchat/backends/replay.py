"""A request as a file or a program that sends it again. A program reads its secret when it runs."""

import json
import pprint
import re
import shlex
import sys

from ctxchat.backends.host import Host
from ctxchat.core.errors import UsageError

_PROGRAMS = {"curl": "a command for a POSIX shell", "python": "a script that needs no package"}
FORMS = {"json": "the body, byte for byte"} | dict(
    sorted(_PROGRAMS.items(), reverse=sys.platform == "win32")
)
"""Each form, and what it is. Windows has no POSIX shell, so the script comes first there."""
LOGIN_VARIABLE = "CTXCHAT_LOGIN"
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

_PYTHON = """\
{imports}
import urllib.request

body = {body}
request = urllib.request.Request(
    {url!r}, json.dumps(body).encode(), {{"Content-Type": "application/json"}}
)
{authorize}with {opener}(request) as response:
{read}"""
_READ_LINES = """\
    for line in map(json.loads, response):
        print(line.get("message", {}).get("content", ""), end="", flush=True)
print("\\nprompt_eval_count:", line.get("prompt_eval_count"))
"""
_READ_EVENTS = """\
    usage = {}
    for line in response:
        if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
            event = json.loads(line[5:])
            if "error" in event:
                raise SystemExit(event["error"])
            usage = event.get("usage") or usage
            for choice in event.get("choices", []):
                print(choice.get("delta", {}).get("content") or "", end="", flush=True)
print("\\nprompt_tokens:", usage.get("prompt_tokens"))
"""
_READ_WHOLE = "    print(response.read().decode())\n"


def replay_text(form: str, host: Host, path: str, body: bytes) -> str:
    if form not in FORMS:
        raise UsageError(f"A request comes as {', '.join(FORMS)}, not as {form!r}.")
    if form == "json":
        return body.decode()
    return (_curl if form == "curl" else _python)(host, path, json.loads(body))


def _curl(host: Host, path: str, sent: object) -> str:
    # A quoted here-document takes any quotes and any length. No line of indented JSON ends it.
    text = json.dumps(sent, ensure_ascii=False, indent=1)
    text = _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    flags = " --noproxy '*'" if host.local else ""
    if host.credentials and (variable := host.credentials.variable):
        flags += f' -H "Authorization: Bearer ${{{variable}:?}}"'
    elif host.credentials:
        flags += f' -u "${{{LOGIN_VARIABLE}:?set it to user:password}}"'
    return (
        f"curl -sS{flags} {shlex.quote(host.url + path)} -H 'Content-Type: application/json' "
        f"--data-binary @- <<'REQUEST'\n{text}\nREQUEST\n"
    )


def _python(host: Host, path: str, sent: dict[str, object]) -> str:
    modules, authorize = ["json"], ""
    if host.credentials and (variable := host.credentials.variable):
        modules, authorize = ["json", "os"], f'header = "Bearer " + os.environ["{variable}"]\n'
    elif host.credentials:
        modules = ["base64", "json", "os"]
        authorize = f'login = os.environ["{LOGIN_VARIABLE}"]  # Set it to user:password.\n'
        authorize += 'header = "Basic " + base64.b64encode(login.encode()).decode()\n'
    if authorize:
        authorize += 'request.add_unredirected_header("Authorization", header)\n'
    read = _READ_EVENTS if path.startswith("/v1/") else _READ_LINES
    direct = "urllib.request.build_opener(urllib.request.ProxyHandler({})).open"
    return _PYTHON.format(
        imports="\n".join(f"import {module}" for module in modules),
        body=pprint.pformat(sent, sort_dicts=False),
        url=host.url + path,
        authorize=authorize,
        opener=direct if host.local else "urllib.request.urlopen",
        read=read if sent.get("stream") else _READ_WHOLE,
    )
