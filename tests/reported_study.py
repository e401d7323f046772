"""What is planted in the study that the tests of the reports share."""

import numpy as np

MARKUP = "</script><img src=x onerror=alert(1)>"
DOSES = np.array([0, 1, 3, 6, 10])
LEFT = 3 - 0.1 * DOSES + [0.002, -0.003, 0.001, 0.002, -0.001]
RIGHT = np.array([4.0, 4.02, 3.97, 4.03, 3.99])
MODEL = ("group", "--formula", "dose", "--contrast", "dose", "--permutations", "200")
SHAPES = ("--analyses", "subcortex")
