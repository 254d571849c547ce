"""The calls that `watch` has seen, in a database of their own."""
