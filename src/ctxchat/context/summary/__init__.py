"""Summaries: the gist, the facts, and the text that is sent for them."""
