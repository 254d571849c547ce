"""What the user stated, in whole sentences, chosen by code.

`extract` finds the statements, `linking` which earlier one each follows up, and `pick` chooses what
fits in a summary. `recall.weighing` says how much each matters.
"""
