from .change import change_of as change_of
from .clusters import find_clusters as find_clusters
from .design import build_design as build_design
from .domain import Domain as Domain
from .enhancement import tfce as tfce
from .multivariate import multivariate_test as multivariate_test
from .permutation import permutation_test as permutation_test
from .random_field import random_field_p as random_field_p
