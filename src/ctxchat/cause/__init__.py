"""Finding what made a model say something, by asking it again with parts of its request.

`pieces` cuts a request into what can be left out, `scoring` says how likely the words are after
some of those, and `experiment` decides what to try and what that shows. `subject` makes the
calls, and `search` joins them all for the chat and for `watch`.
"""
