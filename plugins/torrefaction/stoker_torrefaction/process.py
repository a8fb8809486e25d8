"""The torrefaction process."""

from stoker import Process, PublicData

from .columns import INPUTS, TARGETS, TOTALS
from .features import FAMILIES, FEATURES
from .simulator import example

TORREFACTION = Process(
    "torrefaction",
    "The fuel properties and yields of torrefied biomass, from its feedstock, temperature and time",
    inputs=INPUTS,
    targets=TARGETS,
    features=FEATURES,
    totals=TOTALS,
    families=FAMILIES,
    example=example,
    example_rows=100,
    public_data=[
        PublicData(
            "su2024",
            "https://raw.githubusercontent.com/guangcansu/BiocharPredictionApp/"
            "526b72204a6b3f471b24835b614494081309a944/data/DATAT.xlsx",
            sha256="9020a6c31f73d8d22de8de2691d78fbba5e64282b3f2d1caa1625ecc29de62de",
            credit="Su et al., doi:10.1016/j.biortech.2024.130519 (MIT licence)",
        )
    ],
)
