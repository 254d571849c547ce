"""Bringing in chats from ctxchat's own exports and from other programs."""
