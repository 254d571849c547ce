"""Access to models: the connection, the scheduler, and each call with what it teaches."""
