"""What a run reports and stores: records, predictions, metrics, statistics and provenance."""
