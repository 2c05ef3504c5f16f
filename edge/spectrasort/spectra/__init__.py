"""Spectra, the files that hold them, and the way from raw counts to a model's grid."""
