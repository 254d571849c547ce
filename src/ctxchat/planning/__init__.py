"""From messages to a measured plan. It needs no chat, so `fit` and `watch` use it too."""
