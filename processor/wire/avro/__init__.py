"""Avro schemas for event classes, and the plans by which fastavro reads and writes them."""
