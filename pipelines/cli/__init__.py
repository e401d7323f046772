"""The ``morphosphere`` command. It imports next to nothing until it is ready for Ctrl-C."""

import os
import sys

TYPE_CHECKING = False  # Importing typing would lengthen the time in which Ctrl-C is not ours.
if TYPE_CHECKING:
    from collections.abc import Sequence


def main(arguments: "Sequence[str] | None" = None) -> int:
    """Exit status: 0 for success, 1 if some work failed, 2 if the input was refused."""
    # Set before NumPy loads. The methods run their own threads, in a fixed order.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    try:
        from morphosphere.pipelines.run.stopping import ending_cleanly

        with ending_cleanly():
            from morphosphere.pipelines.cli.dispatch import run_command

            return run_command(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt as stop:
        if not getattr(stop, "is_quiet", False):
            print("morphosphere: interrupted. Run the same command to go on.", file=sys.stderr)
        return 128 + int(getattr(stop, "signal", 2))
