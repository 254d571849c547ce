"""Real servers for the whole run, with models that arrive when a test first asks for them."""

import pytest

from harness import llama, real


@pytest.fixture(scope="session")
def real_server():
    with real.ollama(threads=1) as server:
        yield server


@pytest.fixture(scope="session")
def ollama_url(real_server):
    return real_server.url


@pytest.fixture(scope="session")
def smol(real_server):
    return real_server.smol()


@pytest.fixture(scope="session")
def smol_tools(real_server):
    return real_server.smol_tools()


@pytest.fixture(scope="session")
def minilm(real_server):
    return real_server.minilm()


@pytest.fixture(scope="session")
def gemma(real_server):
    return real_server.gemma() or pytest.skip(real.NO_GEMMA)


@pytest.fixture(scope="session")
def llama_gemma():
    gguf = real.GEMMA or pytest.skip(real.NO_GEMMA)
    with llama.server(gguf, template=llama.GEMMA, name="gemma") as url:
        yield url


@pytest.fixture(scope="session")
def llama_smol(real_server, smol):
    with llama.server(llama.gguf_of(real_server, smol), template=llama.CHATML, name="smol") as url:
        yield url


@pytest.fixture(scope="session")
def llama_smol_tools(real_server, smol):
    gguf = llama.gguf_of(real_server, smol)
    with llama.server(gguf, template=llama.CHATML_TOOLS, name="smol-tools") as url:
        yield url
