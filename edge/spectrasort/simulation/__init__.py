"""A simulated belt, feeder and spectrometer behind the same Protocols as the real ones."""
