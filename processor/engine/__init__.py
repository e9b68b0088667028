"""Applies records to stored instances, a batch at a time. No I/O: the worker and the test kit both run it."""
