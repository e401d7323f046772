"""Its options and measures."""

from dataclasses import dataclass

from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.options.declaration import Choice, Measure, section

_scan = section("participant level, toy")


@dataclass(frozen=True)
class ToyOptions(Options):
    toy_fwhm: float = _scan(
        metavar="MM", like="smooth.fwhm", between=(0, 30), choice=Choice("ToyFWHM", "Blur (mm)")
    )


OPTIONS = ToyOptions
MEASURES = {"glow": Measure("glow", "", "lux", "How brightly the ball glows.")}
