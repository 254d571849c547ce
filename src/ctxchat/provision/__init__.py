"""Finding, installing and starting Ollama, and getting a model into it."""
