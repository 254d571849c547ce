"""A turn's life: assemble, save, stream, fold and warm."""
