"""A stand-in for Ollama 0.30 and later, which tokenizes with llama.cpp.

It follows Ollama's source at 0.33: `/api/show` gives a file's metadata as published, while the
runner is handed a mended copy, and a `<bos>` that the template wrote is left to the tokenizer.
The runner is a real `llama-server`, on a model with that vocabulary and next to no weights.
"""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import gguf
import httpx
import numpy

from harness import llama
from tests import scripted

NORMAL, CONTROL, USER_DEFINED, BYTE = 1, 3, 4, 6
_PREFIX = "tokenizer.ggml."


def gemma_template(messages):
    turns = (("model" if m["role"] == "assistant" else "user", m["content"]) for m in messages)
    text = "".join(f"<start_of_turn>{role}\n{content}<end_of_turn>\n" for role, content in turns)
    return f"{text}<start_of_turn>model\n"


def arrays_of(model_info):
    """A model's `tokenizer.ggml.*` entries, by their last names."""
    return {k.removeprefix(_PREFIX): v for k, v in model_info.items() if k.startswith(_PREFIX)}


def mended(architecture, arrays):
    """What Ollama's compatibility layer changes before llama.cpp loads a file."""
    if architecture != "gemma3n":
        return arrays
    types = [
        BYTE
        if len(token) == 6 and token.startswith("<0x")
        else NORMAL
        if token.startswith("<unused")
        else kind
        for token, kind in zip(arrays["tokens"], arrays["token_type"], strict=True)
    ]
    return arrays | {"model": "llama", "token_type": types}


def write_model(path, arrays, width=32):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    adders = {list: writer.add_array, str: writer.add_string, bool: writer.add_bool}
    for key, value in arrays.items():
        if value is not None:
            value = list(map(float, value)) if key == "scores" else value
            adders.get(type(value), writer.add_uint32)(_PREFIX + key, value)
    writer.add_tensor("token_embd.weight", numpy.zeros((len(arrays["tokens"]), width), "float16"))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", numpy.ones(width, "float32"))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", numpy.zeros((width, width), "float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class _Handler(scripted._Handler):
    def api_show(self, body, raw, model):
        owner = self.owner
        info = {"general.architecture": owner.architecture}
        if body.get("verbose") and model.vocabulary:
            info |= {_PREFIX + key: value for key, value in owner.arrays.items()}
        shown = {"capabilities": model.capabilities, "template": "{{ .Messages }}"}
        self.answer(shown | {"model_info": info})

    def api_chat(self, body, raw, model):
        owner = self.owner
        prompt = owner.template(body["messages"])
        if body.get("_debug_render_only"):
            return self.answer({"_debug_info": {"rendered_template": prompt}})
        if owner.arrays.get("add_bos_token"):
            prompt = prompt.removeprefix("<bos>")
        asked = {"content": prompt, "add_special": True, "parse_special": True}
        tokens = owner.runner.post("/tokenize", json=asked).json()["tokens"]
        owner.counted.append(len(tokens))
        return self.answer({"done": True, "prompt_eval_count": len(tokens), "eval_count": 1})


@dataclass
class NewerOllama(scripted.Scripted):
    version: str = "0.33.0"
    architecture: str = ""
    arrays: dict = field(default_factory=dict, repr=False)
    template: object = None
    runner: httpx.Client | None = None
    counted: list = field(default_factory=list)
    """The size of each prompt that a model would have had to read."""
    handler = _Handler


@contextmanager
def serving(architecture, arrays, template=gemma_template):
    """Serve one model, named `scripted.MODEL`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write_model(file := Path(folder, "model.gguf"), mended(architecture, arrays))
        with (
            llama.server(file, template=llama.CHATML, window=256) as url,
            httpx.Client(base_url=url, trust_env=False) as runner,
        ):
            server = NewerOllama(
                architecture=architecture, arrays=arrays, template=template, runner=runner
            ).start()
            try:
                yield server
            finally:
                server.stop()
