"""Chat with a local model, with the exact request live beside it."""

__version__ = "0.1.0"
