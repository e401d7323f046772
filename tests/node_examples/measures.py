EXAMPLES = {
    "folding_indices": {"surface": "@white"},
    "grey_volume": {"white": "@white", "pial": "@pial"},
}


def write_inputs(folder):
    """Those of the surfaces' examples serve."""
    return {}
