"""Servers that speak OpenAI's chat API: llama.cpp, vLLM, LM Studio and the like."""
