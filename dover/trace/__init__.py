"""Runs and their steps: the model, the journal file, the store and the importers."""
