"""Bringing chats and files in, and taking chats out."""
