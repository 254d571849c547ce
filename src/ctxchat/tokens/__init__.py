"""Counting tokens as the server will."""
