"""How often the default test reports an effect where there is none, and finds one that is there.

Usage: null_study.py [t|F|Hotelling|power [ANALYSES [DESIGN ...]]]. With no arguments, all of it
takes about an hour of CPU.

Unless a design says otherwise, its maps are 1,500 vertices of 138 people's caudate thickness
(OpenNeuro ds003346). A false positive is an analysis with any corrected p of 0.05 or less. In 1,000
analyses, a true rate of 5% stays under 6.9% in 199 of 200 runs.
"""

import sys

import numpy as np
from scipy import stats

from nulls import versions

# With the data they make 40, so that p = 0.05 can be reached.
RESAMPLES = 39
POWER_DESIGNS = ("balanced", "unbalanced")


def errors(statistic, analyses, names):
    limit = stats.binom.ppf(0.995, analyses, 0.05) / analyses
    print(f"\n{statistic}: % of {analyses} nulls with a finding; 5% stays under {limit:.1%}\n")
    print(f"| Design | max | {' | '.join(versions.CORRECTIONS)} | fdr |\n" + "|---" * 6 + "|")
    for name in names or versions.descriptions():
        rates = versions.false_alarms(name, statistic, analyses, RESAMPLES)
        cells = ["" if np.isnan(r) else f"{100 * r:.1f}{'!' if r > limit else ''}" for r in rates]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def powers(analyses, names):
    print(f"\nPower in {analyses} analyses\n\n| Design | Default | Freedman-Lane |\n|---|---|---|")
    for name in names or POWER_DESIGNS:
        found = [versions.power(name, variance, analyses, 999) for variance in ("auto", "equal")]
        print(f"| {name} | {found[0]:.1%} | {found[1]:.1%} |", flush=True)


def main(part=None, analyses=1000, *names):
    for one in [part] if part else ["t", "F", "Hotelling", "power"]:
        if one == "power":
            powers(int(analyses), names)
        else:
            errors(one, int(analyses), names)


if __name__ == "__main__":
    main(*sys.argv[1:])
