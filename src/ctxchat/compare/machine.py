"""What a result was measured on: the model, the versions and the hardware."""

import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ctxchat import __version__
from ctxchat.backends.base import Backend, entry_for
from ctxchat.backends.http import OLLAMA
from ctxchat.core.log import tolerated
from ctxchat.core.model import ModelInfo
from ctxchat.provision.models.memory import machine_memory


@dataclass(frozen=True)
class Machine:
    """The model, software and hardware of one experiment."""

    model: str
    digest: str
    quantization: str
    server_version: str
    ctxchat: str
    python: str
    hardware: str
    started: str
    server: str = OLLAMA
    """The server's product name."""

    @property
    def ollama(self) -> str | None:
        """Ollama's version, if that is the server."""
        return self.server_version if self.server == OLLAMA else None

    @property
    def software(self) -> str:
        model = f"{self.model} ({self.quantization})" if self.quantization else self.model
        server = f"{self.server} {self.server_version}".strip()
        return f"{model} · {server} · ctxchat {self.ctxchat}"


async def describe_machine(server: Backend, model: ModelInfo) -> Machine:
    """Describe what runs `model`. The server says where it runs only if it is loaded."""
    entry = entry_for(model.name, [*await server.loaded(), *await server.models()])
    hardware = _this_machine() if server.host.local else "another machine"
    if model.remote:
        hardware = "a cloud service"
    elif entry and entry.size and entry.size_on_gpu is not None:
        share = entry.size_on_gpu / entry.size
        hardware += f", model {share:.0%} on the GPU" if share else ", CPU only"
    return Machine(
        model=model.name,
        digest=model.digest,
        quantization=entry.quantization if entry else "",
        server=server.product,
        server_version=server.version,
        ctxchat=__version__,
        python=platform.python_version(),
        hardware=hardware,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
    )


def _this_machine() -> str:
    memory = machine_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GB, {system}"


def _processor() -> str:
    name = ""
    with tolerated("naming the processor", OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            name = subprocess.run(command, capture_output=True, text=True, timeout=5).stdout
        else:
            listing = Path("/proc/cpuinfo").read_text("utf-8", "replace")
            name = next(iter(re.findall(r"model name\s*:(.*)", listing)), "")
    return " ".join((name or platform.processor() or "unknown processor").split())
