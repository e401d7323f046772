from .cortex import CortexSettings as CortexSettings
from .cortex import CortexSteps as CortexSteps
from .cortex import Hemisphere as Hemisphere
from .graph import Graph as Graph
from .subcortex import Structure as Structure
from .subcortex import SubcortexSteps as SubcortexSteps
