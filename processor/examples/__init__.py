"""Sagas to read, run and copy."""
