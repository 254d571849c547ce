"""Naming, choosing, offering and getting a model."""
