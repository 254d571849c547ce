"""Keeping a process that types at random inside its own folder. It cannot be undone."""

import errno
import os
import sys
import tempfile
from pathlib import Path

import pyperclip

from ctxchat.core.errors import CtxchatError
from ctxchat.provision.models import embedder
from ctxchat.tools.process import TELLS_ITS_ID
from ctxchat.ui.commands import editor, first_run, messages

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_CHANGES = {"os.mkdir": 1, "os.remove": 1, "os.rmdir": 1, "os.chmod": 1, "os.rename": 2}
"""Audit events, and how many of their first arguments are paths."""
_PROGRAMS = ("os.system", "os.exec", "os.posix_spawn", "webbrowser.open")


def confine(home, port, program):
    """Replace the clipboard, editor, browser and downloads, and deny all else outside `home`.

    Random text can name any path. One outside gets a `PermissionError`, as it might for a user.
    `program` is the one command that may be run: that of the run's MCP server.
    """
    os.chdir(home)
    tempfile.tempdir = str(home)
    os.environ.update(HOME=str(home), USERPROFILE=str(home), VISUAL=sys.executable)
    copied = [""]
    pyperclip.copy, pyperclip.paste = copied.append, lambda: copied[-1]
    editor._run_editor = _edit
    messages.open_in_browser = first_run.open_in_browser = _browse
    first_run.fetch_model = embedder.get_embedder = first_run.install_ollama = _download

    own = (os.path.join(home, ""),)  # noqa: PTH118 (a `Path` drops the closing separator)
    # Python's modules, and what psutil reads of the machine's memory.
    readable = (*own, *filter(None, sys.path), sys.prefix, sys.base_prefix, "/proc/", "/sys/")

    def within(path, folders):
        if isinstance(path, int):
            return True
        return (os.path.abspath(os.fsdecode(path or ".")) + os.sep).startswith(folders)  # noqa: PTH100

    def allowed(event, args):
        if event == "open":
            return within(args[0], own if args[2] & _WRITING else readable)
        if event in ("os.scandir", "os.listdir"):
            return within(args[0], readable)
        if event in _CHANGES:
            return all(within(path, own) for path in args[: _CHANGES[event]])
        if event == "socket.connect":
            return args[1][:2] == ("127.0.0.1", port)
        if event == "subprocess.Popen":
            return list(args[1]) == [*TELLS_ITS_ID, *program]
        return event not in _PROGRAMS

    def audit(event, args):
        if not allowed(event, args):
            raise PermissionError(errno.EACCES, "Outside the random run's home")

    sys.addaudithook(audit)


def _edit(ui, command):
    file = Path(command[-1])
    file.write_bytes(file.read_bytes() + b" edited\n")
    return 0


async def _browse(address):
    return True


async def _download(*args):
    raise CtxchatError("The random run downloads nothing.")
