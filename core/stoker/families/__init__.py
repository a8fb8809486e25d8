"""The general families, which any process can use."""

STOKER_API = 1
