"""What each action does. `ui/actions.py` gives them their names and keys."""
