"""Tool calls and results in a request: their forms, and trimming them."""
