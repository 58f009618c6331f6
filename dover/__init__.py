"""An auto-debugger for LLM multi-agent apps."""
