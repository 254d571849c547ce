"""Trimming another program's messages by our strategies."""
