"""An open chat: its stored state, its turns and its background work."""
