"""Checking settings, and reading them from `config.toml` and the environment."""
