"""The worker: a Faust app on our own Kafka transport and RocksDB store."""
