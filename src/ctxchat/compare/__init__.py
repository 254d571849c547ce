"""The experiment: one scenario under each strategy."""
