"""What the user stated, in the user's own words, chosen by code.

`cues` reads a sentence as kinds of word, from the lists in `lexicon`. `clauses` cuts it down to
what it states, `weight` scores that, and `extract` turns a message into facts.
`revisions` finds which fact corrects which, and `pick` chooses what fits in a summary.
"""
