"""What the user stated, in whole sentences, chosen by code.

`extract` finds the statements, `weighing` says how much each matters, `linking` which earlier one
it follows up, and `pick` chooses what fits in a summary.
"""
