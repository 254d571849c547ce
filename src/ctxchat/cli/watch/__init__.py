"""`ctxchat watch`."""
