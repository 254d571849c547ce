"""Ranking older messages by how much they bear on the draft."""
