"""The built-in embedding model: its `files`, the `encoder` that runs it, and its `process`."""
