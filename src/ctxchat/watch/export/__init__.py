"""A capture as a file to share."""
