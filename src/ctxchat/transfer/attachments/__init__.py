"""Reading a text file, a PDF or a picture, to send with a message."""
