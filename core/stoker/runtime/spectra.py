"""A spectral model's input: columns named by wavelength."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .notes import Notes
from .parts import Array, Part


class Spectrum(Part, kind="spectrum"):
    """The bands that a model reads."""

    axis: Array
    """Wavelengths in nm, ascending."""
    signal: str = ""
    """"reflectance", "absorbance", or empty when the training file did not tell."""

    def take(self, table: Mapping[Any, Any], notes: Notes) -> Array:
        """(rows, bands) on this axis, from the table's columns that are named by wavelength."""
        headers = {float(header): header for header in table if str(header).replace(".", "", 1).isdigit()}
        return np.column_stack([np.asarray(table[headers[band]], dtype=float) for band in self.axis])
