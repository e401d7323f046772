"""Notice published scans that no longer stand for what is in the dataset."""

import os

from morphosphere.io.annex import dropped_key
from morphosphere.pipelines.analyses.scan_jobs import dataset_links
from morphosphere.pipelines.bids.plan import AnyPlan
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.store.derivatives import locked, scan_units
from morphosphere.pipelines.store.provenance.bep028 import SourceNames
from morphosphere.pipelines.store.source_files import source_files
from morphosphere.pipelines.store.status import is_complete


def withdraw_vanished(plan: AnyPlan, options: Options) -> list[str]:
    """Keep out of the group level those scans that the folders searched no longer offer.

    Their files stay. A scan from a folder that this run did not search is left alone.
    """
    if options.bids_filter_file:
        return []
    names = SourceNames(dataset_links(options, plan.roots))
    searched = {names.uri(root) for root in plan.roots}
    planned = {candidate.label for candidate in plan.scans}
    offered = {label.split("_")[0] for label in (*planned, *plan.skipped)}
    withdrawn = []
    for subject in options.participant_label or ["*"]:
        for unit in scan_units(options.out_dir, subject):
            is_asked = not options.session_label or unit.scan.session in options.session_label
            if unit.analysis != plan.analysis or unit.label in planned or not is_asked:
                continue
            status = unit.status()
            if not is_complete(status) or status["SourceRoot"] not in searched:
                continue
            paths = [path for path, _ in source_files(status, options.bids_dir)]
            is_gone = not all(map(os.path.lexists, paths))
            if not is_gone and unit.scan.label in plan.unusable and any(map(dropped_key, paths)):
                continue
            if is_gone or unit.label.split("_")[0] in offered:
                why = plan.skipped.get(unit.scan.label, "its inputs are no longer where they were.")
                with locked(unit.prov_dir, plan.analysis):
                    unit.update_status(Status="withdrawn", Error=why)
                withdrawn.append(unit.label)
    return withdrawn
