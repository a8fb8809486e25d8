"""What the field knows about torrefaction, as formulas, and the families tried by default."""

from stoker import GENERAL_FAMILIES

FEATURES = {
    "log_time": "log(residence_time + 1)",
    "severity": "log10((residence_time + 1) * exp((temperature - 100) / 14.75))",
    "feed_fuel_ratio": "fixed_carbon / volatile_matter",
    "feed_h_c": "hydrogen / carbon",
    "feed_o_c": "oxygen / carbon",
    # Heating values in MJ/kg, by the correlations of Channiwala and Parikh (less N and S), and of Parikh et al.
    "hhv_by_ultimate": "0.3491 * carbon + 1.1783 * hydrogen - 0.1034 * oxygen - 0.0211 * ash",
    "hhv_by_proximate": "0.3536 * fixed_carbon + 0.1559 * volatile_matter - 0.0078 * ash",
}

FAMILIES = (*GENERAL_FAMILIES, "bpnn", "ga_bpnn")
