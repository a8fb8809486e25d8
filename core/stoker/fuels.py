"""The analyses of a solid fuel, for the processes that share them."""

from stoker.declare.process import Input, Target

_FEED_WORDS = ("feedstock", "feed", "biomass", "biom", "bio", "raw", "raw biomass", "fuel", "initial")
_PRODUCT_WORDS = ("product", "char", "biochar", "hydrochar", "torrefied", "torrefied biomass", "solid", "final")
HHV_SPELLINGS = ("HHV", "higher heating value", "GCV", "gross calorific value", "CV", "calorific value")


def of_feedstock(*spellings: str) -> list[str]:
    """Each spelling with a word for the feedstock on either side: "raw HHV", "HHV biomass"."""
    # Spacing does not count in a header, so "BioMC" could be either of these. It is asked about.
    return [spelling for spelling in _qualified(spellings, _FEED_WORDS) if spelling not in ("bio MC", "biom C")]


def of_product(*spellings: str) -> list[str]:
    """Each spelling with a word for the solid product on either side, or a p behind it: "char HHV", "HHVp"."""
    return [*_qualified(spellings, _PRODUCT_WORDS), *(spelling + p for spelling in spellings for p in ("p", " p"))]


def product_analysis(analysis: Input) -> Target:
    """The same analysis of the solid product, as `product_NAME`: read for formulas, and trained only when named."""
    plain = [spelling for spelling in analysis.spellings if not any(word in spelling for word in _FEED_WORDS)]
    return Target(
        f"product_{analysis.name}",
        analysis.unit,
        spellings=(*plain, *of_product(*plain)),
        bounds=analysis.bounds,
        basis=analysis.basis,
        default=False,
    )


def _qualified(spellings: tuple[str, ...], words: tuple[str, ...]) -> list[str]:
    return [both for spelling in spellings for word in words for both in (f"{word} {spelling}", f"{spelling} {word}")]


def _analysis(*spellings: str, usual: tuple[float, float], most: float = 100) -> Input:
    every = (*spellings, *of_feedstock(*spellings))
    return Input(spellings[0], "%", spellings=every, bounds=(0, most), usual=usual, basis="dry", role="feedstock")


_MOISTURE_SPELLINGS = ("moisture", "MC", "M", "moist", "water content", "WC")
MOISTURE = Input(
    "moisture",
    "%",
    spellings=(*_MOISTURE_SPELLINGS, *of_feedstock("moisture", "MC")),
    bounds=(0, 100),
    usual=(0, 60),
    role="feedstock",
    varies=True,
)
VOLATILE_MATTER = _analysis("volatile_matter", "VM", "volatiles", "volatile", usual=(35, 100))
FIXED_CARBON = _analysis("fixed_carbon", "FC", usual=(2, 50))
ASH = _analysis("ash", usual=(0, 50))
CARBON = _analysis("carbon", "C", usual=(20, 90))
# No compound of carbon holds more hydrogen than methane's 25.1%.
HYDROGEN = _analysis("hydrogen", "H", usual=(1.5, 15), most=25.2)
OXYGEN = _analysis("oxygen", "O", usual=(5, 62))
NITROGEN = _analysis("nitrogen", "N", usual=(0, 14))
SULFUR = _analysis("sulfur", "S", "sulphur", usual=(0, 5))
FEEDSTOCK_HHV = Input(
    "feedstock_hhv",
    "MJ/kg",
    spellings=(*HHV_SPELLINGS, *of_feedstock(*HHV_SPELLINGS)),
    bounds=(0, 60),
    usual=(8, 47),
    basis="dry",
    role="feedstock",
)
PROXIMATE = (VOLATILE_MATTER, FIXED_CARBON, ASH)
ULTIMATE = (CARBON, HYDROGEN, OXYGEN, NITROGEN, SULFUR)
