"""Pure: history, settings and a draft become one request."""
