"""The saga rules. Nothing here does I/O, reads a clock or imports a sibling package."""
