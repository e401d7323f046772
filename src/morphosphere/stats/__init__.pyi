from .design import build_design as build_design
from .permutation import permutation_test as permutation_test
