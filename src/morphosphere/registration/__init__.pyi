from .consensus import Accuracy as Accuracy
from .consensus import Consensus as Consensus
from .consensus import bronze_standard as bronze_standard
from .images import register_images as register_images
from .mosaics import Mosaic as Mosaic
from .mosaics import build_mosaic as build_mosaic
from .pyramid import resample_image as resample_image
from .refinement import Registration as Registration
