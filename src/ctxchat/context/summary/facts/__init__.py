"""What the user stated, in whole sentences, chosen by code.

`extract` weighs each statement by its `cues`, and `pick` chooses what fits in a summary.
"""
