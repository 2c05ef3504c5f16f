"""Spectrometers and GPIO, each behind one small Protocol."""
