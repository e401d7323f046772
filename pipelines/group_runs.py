"""What surrounds the group level: the wait for every subject, and the tidying up."""

from morphosphere.core.errors import InputError, some_of
from morphosphere.interfaces.caches import spare_caches
from morphosphere.interfaces.fingerprint import digest_of
from morphosphere.pipelines import claims
from morphosphere.pipelines.group import run_group
from morphosphere.pipelines.leftovers import sweep_shared
from morphosphere.pipelines.options import Options, option_names, option_words
from morphosphere.pipelines.work_folders import clear_work


def run_group_level(options: Options) -> int:
    if options.require_complete:
        from morphosphere.pipelines.agenda import make_agenda

        agenda = make_agenda(options)
        unfinished = [*agenda.missing, *(candidate.label for candidate in agenda.pending)]
        if needed := in_model(unfinished, options):
            raise InputError(
                f"the model would lack {len(needed)} scan(s) that are not done: {some_of(needed)}. "
                "`morphosphere status` says why. Finish them, or name them in --exclude."
            )
    with spare_caches(options.work_dir / "cache"):
        units = run_group(options)
    for unit in units if options.clear_work else []:
        clear_work(options.work_dir, unit)
    if units:
        sweep_shared(options.out_dir)
        claims.release(options.out_dir, group_label(options))
    return 0


def in_model(labels: list[str], options: Options) -> list[str]:
    return labels


def group_label(options: Options) -> str:
    """What a group job is claimed as. Its model has no name until the subjects are done."""
    names = [name for name in option_names("inputs", "group level") if name != "require_complete"]
    return f"group-{digest_of(option_words(options, names))[:6]}"
