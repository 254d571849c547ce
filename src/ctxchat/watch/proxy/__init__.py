"""The proxy. It has a process of its own, since analysis and drawing hold Python's GIL."""
