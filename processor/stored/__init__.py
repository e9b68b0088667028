"""The formats of all that must open in later releases."""
