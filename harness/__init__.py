"""What tests and benchmarks share: real servers, a terminal, sample chats and long runs."""
