"""The side panel: the next request, or a past one."""
