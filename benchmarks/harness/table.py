"""The one table."""

from harness.case import SIZES
from timing import heading, row

FRONTS = ("function", "subcommand", "workflow")
_COLUMNS = ("Method", "Size", "Function", "Subcommand", "Workflow", "First call")
_PEER_COLUMNS = ("Peer", "Its function", "Its script", "Ratios")
_LEGEND = """\
{clock} seconds and the peak MB of the whole process, on {threads} thread(s) unless stated. The \
function works on arrays, in a process that has started. The subcommand, the Nipype workflow and \
the peer's script or program also start, read and write. The first call is the subcommand with no \
kernel compiled. Ratios are the peer's function to ours, then its script to our subcommand and to \
our workflow; ≈ marks those with a scaled time."""


def print_table(cases, sizes, results, threads, clock):
    """``results`` has measurements by "case/size/what"."""
    legend = _LEGEND.format(clock={"wall": "Wall", "cpu": "CPU"}[clock], threads=threads)
    heading(legend, *_COLUMNS, *_PEER_COLUMNS)
    for case in cases:
        name = case.name + (", one thread" if case.one_thread else "")
        for size in (size for size in sizes if case.size(size)):
            ours = [results.get(f"{case.name}/{size}/{what}") for what in (*FRONTS, "first call")]
            first = case.node and size == case.first_size
            applies = (case.function, case.node, case.node, first)
            own = (
                _cell(m, clock) or ("not run" if a else "")
                for m, a in zip(ours, applies, strict=True)
            )
            cells = [name, case.unit.format(case.size(size)), *own]
            peers = [_peer_cells(case, size, peer, results, ours, clock) for peer in case.peers]
            for theirs in peers or [[""] * len(_PEER_COLUMNS)]:
                row(*cells, *theirs)
                name, cells = "", [""] * len(cells)


def _peer_cells(case, size, peer, results, ours, clock):
    found = results.get(f"{case.name}/{size}/{peer.name}") or _scaled(case, size, peer, results)
    if not found:
        return [peer.name, "not run", "", ""]
    function, script = found.get("function"), found.get("script") if case.node else None
    pairs = zip((function, script, script) if case.node else (function,), ours, strict=False)
    ratios = " / ".join(_ratio(theirs, own, clock) for theirs, own in pairs)
    return [peer.name, _cell(function, clock), _cell(script, clock), ratios]


def _scaled(case, size, peer, results):
    found = results.get(f"{case.name}/{peer.up_to}/{peer.name}")
    if not (found and peer.linear and SIZES.index(size) > SIZES.index(peer.up_to)):
        return None
    growth = case.size(size) / case.size(peer.up_to)
    note = f"scaled from {case.unit.format(case.size(peer.up_to))}"
    return {"script": {c: found["script"][c] * growth for c in ("wall", "cpu")} | {"note": note}}


def _cell(measurement, clock):
    if not measurement:
        return ""
    seconds = f"{_rounded(measurement[clock])} s"
    return f"{seconds}, {measurement.get('note') or format(measurement['mb'], ',.0f') + ' MB'}"


def _ratio(theirs, ours, clock):
    if not (theirs and ours):
        return "-"
    return ("≈" if theirs.get("note") else "") + _rounded(theirs[clock] / ours[clock])


def _rounded(value):
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"
