from dataclasses import replace

import pytest

from ctxchat.provision.models import catalog, choice
from ctxchat.provision.models.memory import Memory


@pytest.fixture(autouse=True)
def steady(monkeypatch):
    """The same laptop everywhere."""
    monkeypatch.setattr("textual._wait.SLEEP_GRANULARITY", 0.001)
    monkeypatch.setattr(catalog.platform, "machine", lambda: "x86_64")
    for module in (catalog, choice):
        monkeypatch.setattr(module, "machine_memory", lambda: Memory(8 * 10**9, 5 * 10**9))


@pytest.fixture
def config(config):
    return replace(config, background=False)


@pytest.fixture(autouse=True)
def clipboard(monkeypatch):
    """What was copied, the newest last. No test touches the real clipboard."""
    copied = []
    monkeypatch.setattr("pyperclip.copy", copied.append)
    monkeypatch.setattr("pyperclip.paste", lambda: copied[-1])
    return copied
