"""Our networks against surfify's and a plain one of the same size, in float32.

There is one hemisphere for each thread. A peer runs them on a thread each or, if that is faster, in
turn on all threads.
"""

import logging
import sys
import time

import numpy as np
import torch
from torch import nn

import timing
from morphosphere.core.threads import thread_count, threaded_map
from morphosphere.parcellation import SphericalNetwork, rings
from morphosphere.parcellation.architectures import ARCHITECTURES

INPUTS, OUTPUTS, THREADS = 3, 36, thread_count()


class Gather(nn.Module):
    def __init__(self, table):
        super().__init__()
        self.table = torch.tensor(table)

    def forward(self, x):
        return x.index_select(0, self.table.ravel()).reshape(len(self.table), -1)


class Plain(nn.Module):
    """Gather, then a linear layer. index_select is the fastest gather that torch has."""

    def __init__(self, level, widths):
        super().__init__()

        def stage(depth, inputs):
            gather, width = Gather(rings.one_ring(level - depth)), widths[depth]
            parts = [
                (gather, nn.Linear(7 * n, width), nn.BatchNorm1d(width), nn.LeakyReLU(0.2, True))
                for n in (inputs, width)
            ]
            return nn.Sequential(*parts[0], *parts[1])

        self.down = nn.ModuleList(map(stage, range(len(widths)), (INPUTS, *widths)))
        self.up = nn.ModuleList(map(stage, range(len(widths)), widths[1:]))
        self.rings = [Gather(rings.coarse_rings(level - depth)) for depth in range(len(self.up))]
        self.spread = nn.ModuleList(nn.Linear(2 * width, 7 * width) for width in widths[:-1])
        self.head = nn.Linear(widths[0], OUTPUTS)

    def forward(self, x):
        passed = []
        for stage, ring in zip(self.down, self.rings, strict=False):
            passed.append(x := stage(x))
            x = ring(x).unflatten(1, (7, -1)).mean(1)
        x = self.down[-1](x)
        for depth, skipped in reversed(list(enumerate(passed))):
            spread = self.spread[depth](x).reshape(-1, skipped.shape[1])
            x = torch.zeros_like(skipped).index_add(0, self.rings[depth].table.ravel(), spread)
            x = self.up[depth](torch.cat([x, skipped], 1))
        return self.head(x)


class Surfify(nn.Module):
    """It gets our tables of neighbours, since it takes many minutes to make its own at 41k."""

    def __init__(self, level, widths):
        from surfify.models import SphericalUNet

        class WithTables(SphericalUNet):
            @classmethod
            def build_ico_info(cls, *_):
                return {order: cls.Ico(**surfify_tables(order)) for order in range(1, level + 1)}

        super().__init__()
        size = {"depth": len(widths), "start_filts": widths[0], "up_mode": "transpose"}
        self.network = WithTables(level, INPUTS, OUTPUTS, **size)

    def forward(self, x):
        return self.network(x.T[None])[0].T


def surfify_tables(level):
    ring, coarse = rings.one_ring(level), np.arange(rings.vertex_count(level - 1))
    unused = {"vertices": None, "triangles": None, "up_indices": np.empty(0)}
    tables = {"neighbor_indices": ring, "conv_neighbor_indices": ring, "down_indices": coarse}
    return {"order": level, **tables, **unused}


def jobs(network, level, own_threads):
    """Inference and a training step, each on a hemisphere for every thread."""
    each = threaded_map if own_threads else lambda function, items: list(map(function, items))
    inputs = torch.randn(THREADS, rings.vertex_count(level), INPUTS)
    target, weights = torch.randint(OUTPUTS, inputs.shape[1:2]), list(network.parameters())
    optimiser = torch.optim.AdamW(weights, fused=True)

    def gradient(x):
        return torch.autograd.grad(nn.functional.cross_entropy(network(x), target), weights)

    def infer():
        torch.set_num_threads(1 if own_threads else THREADS)
        each(torch.no_grad()(network.eval()), inputs)

    def step():
        torch.set_num_threads(1 if own_threads else THREADS)
        network.train()
        for weight, (first, *rest) in zip(
            weights, zip(*each(gradient, inputs), strict=True), strict=True
        ):
            weight.grad = sum(rest, first).contiguous()
        optimiser.step()

    return infer, step


def milliseconds(function):
    """Per hemisphere: the least of several runs."""
    # On one thread, CPU time is the same and ignores whatever else the machine does.
    clock, times = time.process_time if THREADS == 1 else time.perf_counter, []
    while len(times) < 2 or sum(times[1:]) < 0.5:
        start = clock()
        function()
        times.append(clock() - start)
    return 1000 * min(times) / THREADS


def fastest(network, level, ways):
    return np.min([list(map(milliseconds, jobs(network, level, own))) for own in ways], axis=0)


def main():
    columns = ("Network", "Vertices", "Work", "Ours", "Plain", "surfify", "Ratio to the faster")
    timing.heading(f"ms per hemisphere on {THREADS} threads", *columns)
    for name in ("reduced", "full"):
        for level in (5, 6):
            widths = ARCHITECTURES[name].channels
            ours = fastest(SphericalNetwork(name, level, INPUTS, OUTPUTS), level, {True})
            peers = [
                fastest(peer(level, widths), level, {False, THREADS > 1})
                for peer in (Plain, Surfify)
            ]
            for work, *times in zip(("inference", "training step"), ours, *peers, strict=True):
                timing.row(name, rings.vertex_count(level), work, *times, min(times[1:]) / times[0])
    timing.heading("Inference at 163,842 vertices, with start-up", "Network", "Seconds", "Peak MB")
    for name in ("reduced", "full"):
        script = (
            "import torch; from morphosphere.parcellation import SphericalNetwork as Network;"
            f"torch.no_grad()(Network({name!r}, 7, 62, 50))(torch.randn(163842, 62))"
        )
        timing.row(name, *timing.timed_command(sys.executable, "-c", script))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    main()
