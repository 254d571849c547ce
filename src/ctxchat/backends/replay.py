"""A request as a file or a program that sends it again."""

import json
import pprint
import re
import shlex

from ctxchat.backends.host import Host
from ctxchat.core.errors import UsageError

FORMS = ("json", "curl", "python")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

_PYTHON = """\
import json
import urllib.request

body = {body}
request = urllib.request.Request(
    {url!r}, json.dumps(body).encode(), {{"Content-Type": "application/json"}}
)
with {opener}(request) as response:
    for line in map(json.loads, response):
        print(line.get("message", {{}}).get("content", ""), end="", flush=True)
print("\\nprompt_eval_count:", line.get("prompt_eval_count"))
"""


def replay_text(form: str, host: Host, path: str, body: bytes) -> str:
    url = host.url + path
    if form == "json":
        return body.decode()
    sent = json.loads(body)
    if form == "curl":
        # A quoted here-document takes any quotes and any length. No line of indented JSON ends it.
        text = json.dumps(sent, ensure_ascii=False, indent=1)
        text = _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        direct = " --noproxy '*'" if host.local else ""
        return (
            f"curl -sS{direct} {shlex.quote(url)} -H 'Content-Type: application/json' "
            f"--data-binary @- <<'REQUEST'\n{text}\nREQUEST\n"
        )
    if form == "python":
        direct = "urllib.request.build_opener(urllib.request.ProxyHandler({})).open"
        opener = direct if host.local else "urllib.request.urlopen"
        return _PYTHON.format(body=pprint.pformat(sent, sort_dicts=False), url=url, opener=opener)
    raise UsageError(f"A request comes as {', '.join(FORMS)}, not as {form!r}.")
