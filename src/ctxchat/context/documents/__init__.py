"""Files that are not sent whole.

`oversized` says which those are, and `excerpts` what a request quotes of them. `intent` tells a
draft about a whole file, which gets an `outline`, from one about a part, which gets what `choosing`
picks. `coverage` reports how much of each file was sent.
"""
