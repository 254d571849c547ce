"""The wire dialects of model servers. Each module reads and writes one, and does no I/O."""
