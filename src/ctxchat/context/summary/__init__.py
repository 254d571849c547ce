"""Summaries. `folding` makes one from a `gist` and `facts`, and `text` and `room` fit it in."""
