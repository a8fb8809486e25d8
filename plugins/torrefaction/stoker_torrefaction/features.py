"""What the field knows about torrefaction, as formulas, and the families tried by default."""

from stoker import GENERAL_FAMILIES

FEATURES = {
    "log_time": "log(residence_time + 1)",
    "severity": "log10((residence_time + 1) * exp((temperature - 100) / 14.75))",
    "feed_fuel_ratio": "fixed_carbon / volatile_matter",
    "feed_h_c": "hydrogen / carbon",
    "feed_o_c": "oxygen / carbon",
    "feed_hhv": "feedstock_hhv",
}

FAMILIES = (*GENERAL_FAMILIES, "bpnn", "ga_bpnn")
