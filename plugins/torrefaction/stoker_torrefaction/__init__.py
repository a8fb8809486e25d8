"""A built-in Stoker plugin."""

STOKER_API = 1
