"""`ctxchat compare`."""
