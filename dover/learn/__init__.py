"""AgenTracer (arXiv 2509.03312) on the user's own app: replay makes labels, and they train."""
