"""Finding, installing and starting an Ollama server."""
