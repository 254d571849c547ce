"""The parts of the main screen, and the line-drawing widgets that they rest on."""
