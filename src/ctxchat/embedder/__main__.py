"""`python -m ctxchat.embedder FOLDER`: a line of JSON texts in, and a line of their vectors out.

It ends when its input does, so it cannot outlive the process that started it.
"""

import json
import sys
from pathlib import Path

from ctxchat.context.recall.vectors import packed
from ctxchat.embedder.encoder import Encoder


def serve(folder: Path) -> None:
    encoder = Encoder(folder)
    for line in sys.stdin.buffer:
        vectors = encoder.encode(json.loads(line))
        print(" ".join(packed(vector).hex() for vector in vectors), flush=True)


if __name__ == "__main__":
    try:
        serve(Path(sys.argv[1]))
    except Exception as error:
        print(f"!{error!r}", flush=True)
