"""The side panel: one request, drawn from its `RequestView`."""
