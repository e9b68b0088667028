"""Speed, measured on real Kafka through the `saga` command: `python -m benchmarks --help`."""
