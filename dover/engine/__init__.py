"""Running an app under capture, and forking it from a journal."""
