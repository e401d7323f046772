"""The earlier names of two functions of ``morphosphere.studies``."""

from morphosphere.studies import load_segmentation_model, save_segmentation_model

load_model, save_model = load_segmentation_model, save_segmentation_model
