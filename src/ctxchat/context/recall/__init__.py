"""Recall: older text that bears on the draft, quoted a passage at a time.

`splitting` cuts a text into passages and `terms` says what each is indexed by. `query` reads the
draft, `ranking` scores the passages, `references` finds what "the second option" points at and
`revisions` what a later message put right, as `corrections` judges it. `quoting` fills the room.
"""
