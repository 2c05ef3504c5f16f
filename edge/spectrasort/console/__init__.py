"""The operator's page and the metrics, served from the supervisor's process."""
