"""The HTML page that `compare` and `evaluate -o` write."""
