"""Hyperspectral images to spectra."""
