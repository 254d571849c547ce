"""What tests and benchmarks share: real servers and models, and sample chats."""
