"""How far an estimate is from llama.cpp's count, on chats that we did not write.

python -m bench.estimates --chats FILE ... --vocabulary MODEL=GGUF ...

A file holds `{"chats": [{"messages": [{"content": ...}]}]}`. MODEL is a name such as `qwen2.5`,
which chooses the family's rates. A GGUF file needs no weights.
"""

import argparse
import json
import statistics
import subprocess
from itertools import groupby
from pathlib import Path

from bench import keep
from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.core.model import ModelInfo
from ctxchat.tokens.estimate import SAMPLES, Estimator, calibrated, family_rates
from ctxchat.tokens.probes import lone
from harness import llama

MESSAGES = 400
SEPARATORS = ("<|endoftext|>", "<|end_of_text|>", "<eos>")


def token_ids(gguf, text):
    command = [llama.program("llama-tokenize"), "--model", gguf, "--stdin", "--ids"]
    command += ["--no-bos", "--no-escape", "--log-disable"]
    return json.loads(
        subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    )


def real_counts(gguf, texts):
    """In one run, with a control token between the texts."""
    separator, ids = next((s, i) for s in SEPARATORS if len(i := token_ids(gguf, s)) == 1)
    runs = groupby(token_ids(gguf, separator.join(texts)), ids[0].__eq__)
    counts = [len(list(run)) for is_separator, run in runs if not is_separator]
    return dict(zip(texts, counts, strict=True))


def messages_in(file):
    chats = json.loads(file.read_bytes())["chats"]
    texts = [m["content"] for chat in chats for m in chat["messages"] if m["content"].strip()]
    return texts[:: max(len(texts) // MESSAGES, 1)][:MESSAGES]


def errors(estimator, texts, real):
    """In percent: of all the texts together, and the median size of one text's error."""
    total = sum(map(estimator.count, texts)) / sum(real[text] for text in texts) - 1
    each = statistics.median(abs(estimator.count(text) / real[text] - 1) for text in texts)
    return {"total": round(total * 100, 1), "message": round(each * 100, 1)}


def measure(model, gguf, corpora):
    bare = lone()[0].content
    probes = {script: lone(sample)[0].content for script, sample in SAMPLES.items()}
    real = real_counts(gguf, [bare, *probes.values(), *(t for ts in corpora.values() for t in ts)])
    rates = calibrated({script: real[text] - real[bare] for script, text in probes.items()})
    ways = {"no rates": {}, "family": family_rates(ModelInfo(model, WIRE)), "probed": rates}
    return {"rates": rates} | {
        name: {way: errors(Estimator(each), texts, real) for way, each in ways.items()}
        for name, texts in corpora.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", nargs="+", type=Path, required=True, metavar="FILE")
    parser.add_argument("--vocabulary", nargs="+", required=True, metavar="MODEL=GGUF")
    given = parser.parse_args()
    corpora = {file.stem: messages_in(file) for file in given.chats}
    results = {}
    for model, _, gguf in (each.partition("=") for each in given.vocabulary):
        results[model] = measure(model, gguf, corpora)
        for name, figures in results[model].items():
            print(model, name, figures, flush=True)
    keep.save("estimates", results)
