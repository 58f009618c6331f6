"""Adapters that connect agent frameworks to dover."""
