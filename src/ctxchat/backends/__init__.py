"""The one package that talks to a model server."""
