"""Inputs that the nodes for cortical measures share."""

from typing import Annotated

Ball = Annotated[float, "Diameter in mm of the ball that closes the sulci."]
BALL_MM = 15.0
