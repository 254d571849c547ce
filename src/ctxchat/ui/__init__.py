"""The app. Only this package imports Textual."""

import os

# Frames are painted only on a change. At 60 a second, a first token would wait up to 17 ms for one.
os.environ.setdefault("TEXTUAL_FPS", "240")
