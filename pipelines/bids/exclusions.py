"""Read the app's --exclude."""

from collections.abc import Iterable, Mapping

from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.stats.people import Visit
from morphosphere.studies.design.exclusion_files import Exclusion, read_exclusion_file
from morphosphere.studies.design.exclusions import check_exclusions
from morphosphere.studies.design.listing import read_source


def read_exclusions(options: Options, scans: Mapping[str, Iterable[Visit]]) -> list[Exclusion]:
    """Each must name one of the ``scans``, which are by analysis, or one of the participants."""
    if options.exclude is None:
        return []
    exclusions, table = read_exclusion_file(options.exclude, ANALYSES), "participants.tsv"
    check_exclusions(
        exclusions, scans, lambda: read_source(options.bids_dir / table, is_main=True).visits
    )
    return exclusions
