"""From evidence to a twin, offline: identification, replay, scores, camera ground truth and the report."""
