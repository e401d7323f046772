from .images import register_images as register_images
from .pyramid import resample_image as resample_image
from .refinement import Registration as Registration
