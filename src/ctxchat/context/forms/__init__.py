"""The form in which each message is sent: whole, shortened, or not at all.

A strategy selects from a history in which each long message has its least size (`sizes`). `choice`
then shares out the room among the `units` that go or stay together, and `digest` writes the short
forms. The `ledger` keeps the ids of steps that are left out.
`names` finds the identifiers by which one message refers to another.
"""
