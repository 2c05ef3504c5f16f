"""The sorting line: its config, the trackers, and the three processes."""
