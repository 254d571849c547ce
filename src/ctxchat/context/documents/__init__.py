"""Files that are not sent whole.

`oversized` says which those are, and `excerpts` what a request quotes of them. `intent` tells what
a draft wants: a summary, which takes a `reading` in parts; an `outline`; or passages, which
`pointers` and `choosing` pick. `coverage` reports how much of each file was sent.
"""
