"""The analyses of a solid fuel, for the processes that share them."""

from stoker.declare.process import Input, Target

DRY = "dry"
_PERCENT = (0.0, 100.0)
_FEED_WORDS = ("feedstock", "feed", "biomass", "biom", "bio", "raw", "fuel", "initial", "raw biomass")
_PRODUCT_WORDS = ("product", "char", "biochar", "torrefied", "torrefied biomass", "solid", "final", "treated")
HHV_SPELLINGS = ("HHV", "higher heating value", "high heating value", "GCV", "gross calorific value", "calorific value")


def of_feedstock(*spellings: str) -> list[str]:
    """Each spelling with a word for the feedstock on either side: "raw HHV", "HHV biomass"."""
    return _qualified(spellings, _FEED_WORDS)


def of_product(*spellings: str) -> list[str]:
    """Each spelling with a word for the solid product on either side: "char HHV", "HHVp"."""
    return [*_qualified(spellings, _PRODUCT_WORDS), *(f"{spelling} p" for spelling in spellings)]


def _qualified(spellings: tuple[str, ...], words: tuple[str, ...]) -> list[str]:
    return [both for spelling in spellings for word in words for both in (f"{word} {spelling}", f"{spelling} {word}")]


def _analysis(name: str, *spellings: str, basis: str = DRY, varies: bool = False) -> Input:
    spellings = (name, *spellings)
    every = (*spellings, *of_feedstock(*spellings))
    return Input(name, "%", spellings=every, bounds=_PERCENT, basis=basis, role="feedstock", varies=varies)


MOISTURE = _analysis("moisture", "MC", "moist", "water content", "WC", basis="", varies=True)
VOLATILE_MATTER = _analysis("volatile_matter", "VM", "volatiles", "volatile")
FIXED_CARBON = _analysis("fixed_carbon", "FC")
ASH = _analysis("ash")
CARBON = _analysis("carbon", "C")
HYDROGEN = _analysis("hydrogen", "H")
OXYGEN = _analysis("oxygen", "O")
NITROGEN = _analysis("nitrogen", "N")
SULFUR = _analysis("sulfur", "S", "sulphur")
FEEDSTOCK_HHV = Input(
    "feedstock_hhv",
    "MJ/kg",
    spellings=(*HHV_SPELLINGS, *of_feedstock(*HHV_SPELLINGS)),
    bounds=(0, 60),
    basis=DRY,
    role="feedstock",
)
PROXIMATE = (VOLATILE_MATTER, FIXED_CARBON, ASH)
ULTIMATE = (CARBON, HYDROGEN, OXYGEN, NITROGEN, SULFUR)


def product_analysis(analysis: Input) -> Target:
    """The same analysis of the solid product, as `product_NAME`: read for formulas, trained only when named."""
    spellings = of_product(*analysis.spellings[:4])
    return Target(f"product_{analysis.name}", "%", spellings=spellings, bounds=_PERCENT, basis=DRY, default=False)
