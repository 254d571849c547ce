"""The one place that talks to Ollama."""
