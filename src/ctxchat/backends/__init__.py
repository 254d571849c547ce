"""The kinds of server, behind the interface in `base`. Nothing outside knows a wire format."""
