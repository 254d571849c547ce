"""Reading text, documents and pictures, singly or by the folder, to send with a message."""
