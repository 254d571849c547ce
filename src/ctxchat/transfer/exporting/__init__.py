"""Writing a chat to a file."""
