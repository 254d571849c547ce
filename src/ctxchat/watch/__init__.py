"""Watching another program's calls: the proxy, and findings about a request."""
