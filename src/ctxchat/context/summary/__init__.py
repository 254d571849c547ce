"""Summaries. `folding` makes one from a `gist` and `facts`, and `text` fits it in."""
