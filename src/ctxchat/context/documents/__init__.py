"""Files that are not sent whole.

`excerpts` chooses what a request quotes of them. `intent` tells a draft about a whole file from
one about a part, and `outline` is what such a draft gets. `index` looks up the files of a draft,
which are not stored yet. `oversized` says which files pass the budget, and `coverage` how much of
each a request holds.
"""
