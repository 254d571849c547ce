"""One real Ollama for the whole run, with models that arrive when a test first asks for them."""

import pytest

from harness import real


@pytest.fixture(scope="session")
def real_server():
    with real.ollama() as server:
        yield server


@pytest.fixture(scope="session")
def ollama_url(real_server):
    return real_server.url


@pytest.fixture(scope="session")
def smol(real_server):
    return real_server.smol()


@pytest.fixture(scope="session")
def minilm(real_server):
    return real_server.minilm()


@pytest.fixture(scope="session")
def gemma(real_server):
    return real_server.gemma() or pytest.skip(real.NO_GEMMA)
