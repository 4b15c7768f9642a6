"""How far a group has read each input partition, and whether Kafka still has the log that it was reading."""
