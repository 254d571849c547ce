"""Everything that ctxchat knows of Ollama's HTTP API."""
