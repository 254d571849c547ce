"""`make install-check`: both ways of installing reach a real reply on a bare machine.

The committed tree is installed outside the checkout, as a wheel and straight from git. Each copy
gets an empty home and a PATH without Ollama, and must set itself up and answer.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from ctxchat.provision.server.folder import ServerFolder

CHECKOUT = Path(__file__).resolve().parent.parent
BIN = "Scripts" if sys.platform == "win32" else "bin"
THEMES = (
    "from pathlib import Path\n"
    "from ctxchat.ui.themes import load_themes\n"
    "print(*load_themes(Path('none of my own')).usable)"
)


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options
    )
    if done.returncode:
        sys.exit(f"Failed with status {done.returncode}: {' '.join(map(str, command))}")
    return done.stdout.decode()


def bare_environment(home, programs, unused_port):
    moved = ("OLLAMA_", "CTXCHAT_", "XDG_", "PYTHON", "VIRTUAL_ENV", "HF_HOME")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(moved)}
    return kept | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PATH": str(programs),
        "OLLAMA_NO_CLOUD": "1",
        # An Ollama that is running on this machine is not ours to use.
        "CTXCHAT_DEFAULT_HOST": f"127.0.0.1:{unused_port}",
    }


def check(label, source, work, themes, unused_port):
    print(f"== {label}", flush=True)
    home, programs = work / "home", work / "venv" / BIN
    home.mkdir(parents=True)
    venv.create(work / "venv", with_pip=True)
    run(programs / "python", "-m", "pip", "install", "--quiet", source, cwd=work)
    bare = {"cwd": home, "env": bare_environment(home, programs, unused_port)}
    start = time.monotonic()
    try:
        print(run(programs / "ctxchat", "setup", "--yes", *sys.argv[1:], **bare), end="")
        ask = ("ask", "What is the capital of France?", "--json", "--max-reply", "24")
        answer = json.loads(run(programs / "ctxchat", *ask, "--temperature", "0", **bare))
        seconds = time.monotonic() - start
        print(run(programs / "ctxchat", "doctor", **bare), end="")
    finally:
        for record in home.rglob("running.json"):
            ServerFolder(record.parent).stop_server()
    if not answer["reply"].strip() or not answer["tokens"]["actual"]:
        sys.exit(f"No real reply: {answer}")
    print(f"{label}: replied {answer['reply']!r}, {seconds:.0f} s after setup began", flush=True)
    if missing := themes - set(run(programs / "python", "-c", THEMES, **bare).split()):
        sys.exit(f"The installed package lacks these themes: {', '.join(sorted(missing))}")


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, socket.socket() as unused:
        work, clone = Path(name), Path(name, "clone")
        unused.bind(("127.0.0.1", 0))
        run("git", "clone", "--quiet", CHECKOUT, clone)
        run(sys.executable, "-m", "build", "--quiet", "--outdir", work / "dist", clone)
        themes = {theme.stem for theme in (clone / "themes").glob("*.toml")}
        sources = {"wheel": next((work / "dist").glob("*.whl")), "git": f"git+{CHECKOUT.as_uri()}"}
        for label, source in sources.items():
            check(label, source, work / label, themes, unused.getsockname()[1])
    if not themes:
        sys.exit("Both installs replied, but there are no themes to ship.")
    print(f"Both installs replied, and hold all {len(themes)} themes.")


if __name__ == "__main__":
    main()
