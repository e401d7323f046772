"""Draw norms.png: a norm of simulated thickness, and one person who lies far below it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.fit_norms import fit_norms

rng = np.random.default_rng(0)
age = rng.uniform(10, 80, 500)
thickness = 2.4 + 0.6 * np.exp(-age / 15) - 0.003 * age + rng.normal(0, 0.06 + age / 1500)
with TemporaryDirectory() as folder:
    table = Path(folder, "controls.csv")
    pd.DataFrame({"age": age, "thickness": thickness}).to_csv(table, index=False)
    norm = execute(fit_norms, table=table, columns=["thickness"], formula="age", out_dir=folder)
    curves = pd.read_csv(norm.curves, sep="\t", index_col="age").filter(like="centile_")

figure = Figure(figsize=(6.5, 3.3), layout="constrained")
axes = figure.subplots()
axes.plot(age, thickness, ".", color="0.7", markersize=3, label="Controls")
for name, curve in curves.items():
    axes.plot(curve, color="C0", lw=2 if name == "centile_50" else 0.8)
    axes.text(curve.index[-1] + 1, curve.iloc[-1], name[8:] + "%", va="center", fontsize=8)
axes.plot(45, 1.92, "o", color="C3", label="A patient")
axes.set(xlabel="Age (years)", ylabel="Thickness (mm)")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig(Path(__file__).with_name("norms.png"), dpi=100, metadata={"Software": None})
