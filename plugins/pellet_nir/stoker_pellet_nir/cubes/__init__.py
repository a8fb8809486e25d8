"""Hyperspectral cubes: mean spectra for training, and maps of a model's targets."""
