EXAMPLES = {
    "folding_indices": {"surface": "@white"},
    "grey_volume": {"white": "@white", "pial": "@pial"},
    "gyrification": {"pial": "@pial", "radius": 20.0},
    "sulcal_depth": {"surface": "@pial"},
}


def write_inputs(folder):
    """Those of the surfaces' examples serve."""
    return {}
