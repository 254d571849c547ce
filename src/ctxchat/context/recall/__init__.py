"""Recall: older text that is relevant to the draft, quoted a passage at a time.

`splitting` cuts a text into passages, which `index` finds by their `terms` and `vectors` by their
meaning. `query` reads the draft, `ranking` scores the passages, `revisions` finds what the user
said later on the same `subjects`, and `quoting` fills the room.
"""
