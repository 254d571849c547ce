"""Fits the weights by which a summary picks the user's statements, on the tuning pools.

The pools are model-written and model-labelled. Each pool is first scored by a fit to the others.
"""

import json
import tomllib
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np

from bench.planted import TUNING
from ctxchat.context.recall.vectors import packed
from ctxchat.context.recall.weighing import features
from ctxchat.embedder.encoder import Encoder
from ctxchat.embedder.files import DEFAULT, folder_of

PENALTY_ON_FORM, PENALTY = 1.0, 0.1
EXTRA_SHARE = 0.3
"""What a line of `extra.toml` counts for, since those are many and alike."""
MIN_EXAMPLES = 3
"""A word counts if so many statements have it."""


def examples(pool):
    """Each statement, and whether it should be kept."""
    text = Path(__file__).with_name("planted").joinpath(f"{pool}.toml").read_text("utf-8")
    for table in tomllib.loads(text).values():
        for kind, kept in (("facts", [0]), ("corrections", [0, 2]), ("talk", [0])):
            for line in table.get(kind, "").strip().splitlines():
                yield from ((line.split(" | ")[column], kind != "talk") for column in kept)


def fitted(x, y, counts_for, names):
    """Logistic regression with an L2 penalty, by Newton's method."""
    penalty = np.array([PENALTY_ON_FORM if name[0] == ":" else PENALTY for name in names])
    weights = np.zeros(x.shape[1])
    for _ in range(12):
        chance = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * (counts_for * chance * (1 - chance))) @ x + np.diag(penalty)
        slope = x.T @ (counts_for * (chance - y)) + penalty * weights
        weights -= np.linalg.solve(curvature, slope)
    return weights


def main():
    encoder = Encoder(folder_of(DEFAULT))
    rows = [(pool, *example) for pool in (*TUNING, "extra") for example in examples(pool)]
    pools, y = np.array([row[0] for row in rows]), np.array([row[2] for row in rows])
    counts_for, result = np.where(pools == "extra", EXTRA_SHARE, 1), {}
    for way, embed in (
        ("words", lambda _: None),
        ("meaning", lambda t: packed(encoder.encode([t]))),
    ):
        found = [features(text, embed(text)) for _, text, _ in rows]
        counts = Counter(name for each in found for name in each)
        names = [name for name, count in counts.items() if count >= MIN_EXAMPLES]
        x = np.array([[each.get(name, 0) for name in names] for each in found], float)
        for pool in TUNING:
            own = pools == pool
            scores = x[own] @ fitted(x[~own], y[~own], counts_for[~own], names)
            ordered = scores[y[own], None] > scores[None, ~y[own]]
            print(f"{way}, {pool}: a fact outranks small talk in {ordered.mean():.1%} of pairs")
        weights = fitted(x, y, counts_for, names)
        result[way] = dict(zip(names, weights.round(1).tolist(), strict=True))
    path = files("ctxchat.context.recall") / "weights.json"
    path.write_text(json.dumps(result, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
