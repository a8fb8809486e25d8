"""Everything a saved model needs to predict, on NumPy and pandas alone.

A logged MLflow model carries a copy of this package under another name, so it imports its own modules
relatively and nothing else of Stoker.
"""

# Importing a kind registers it.
from . import foreign, forms, monotone, pretreatments, spectra, spectral_domain, steps, trees  # noqa: F401
from .archive import FORMAT_VERSION
from .columns import Column
from .errors import StokerError
from .headers import did_you_mean
from .notes import Notes
from .parts import Array
from .predictor import Predictor

__all__ = ["FORMAT_VERSION", "Array", "Column", "Notes", "Predictor", "StokerError", "did_you_mean"]
