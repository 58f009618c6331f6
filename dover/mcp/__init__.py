"""`dover mcp`: the service as tools for a coding assistant.

`server` speaks the protocol, and `calls` answers each request. `tools` has a class for each tool,
which keeps within the `limits` and runs as one of the `jobs`. `answers` and `paging` shape what
comes back.
"""
