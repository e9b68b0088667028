"""Kafka clients and the questions that worker, mirror and commands all ask. Every call blocks."""
