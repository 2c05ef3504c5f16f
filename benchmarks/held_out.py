"""A model and spectra that it has not seen, for the benchmarks of the line."""

import argparse

from spectrasort import read_spectra
from spectrasort.model.folds import group_numbers
from spectrasort_training import train
from spectrasort_training.exporting import add_variants


def table_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("table")
    parser.add_argument("--signal", required=True)
    return parser


def model_and_spectra(options, recipe="cocoon-cnn"):
    """Trained on two groups of every three, with all variants."""
    spectra = read_spectra(options.table)
    held_out = group_numbers(spectra) % 3 == 0
    model = train(spectra[~held_out], recipe, signal=options.signal)
    return add_variants(model, ["onnx", "tflite"], int8=True)[0], spectra[held_out]
