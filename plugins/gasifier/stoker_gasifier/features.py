"""What the field knows about gasification, as formulas, and the families tried by default."""

from stoker import GENERAL_FAMILIES

FEATURES = {
    "feed_h_c": "hydrogen / carbon",
    "feed_o_c": "oxygen / carbon",
    # Steam and the fuel's own moisture drive the same reactions, with diminishing returns.
    "log_water": "log(0.1 + steam_to_biomass + moisture / 100)",
}

FAMILIES = ("linear", "lasso_linear", "lasso_quadratic", *GENERAL_FAMILIES)
