"""Read the values of a study, test them, and write the results."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import write_json
from morphosphere.io.tables import write_table
from morphosphere.stats.corrections import SPATIAL
from morphosphere.stats.permutation import check_draws, permutation_test
from morphosphere.stats.random_field import random_field_p
from morphosphere.stats.result import PermutationTest
from morphosphere.stats.stack import Stack
from morphosphere.studies.design.study import Study
from morphosphere.studies.glm.findings import Findings
from morphosphere.studies.glm.headline import headline
from morphosphere.studies.glm.poor_fit import poor_fits
from morphosphere.studies.glm.reading import stacked_values
from morphosphere.studies.glm.resamples import stored_p, write_resamples
from morphosphere.studies.glm.results import (
    ALPHA,
    SUMMARY_VERSION,
    VARIABLE_ENDING,
    Inference,
    InferenceSettings,
)
from morphosphere.studies.glm.spaces.space import Space

_COMMON, _LARGE_GAP = 0.95, 0.0025
_INTENTS = {"t": "t test", "f": "f test", "effect": "estimate"}


def infer(out_dir: Path, study: Study, space: Space, settings: InferenceSettings) -> Inference:
    """Test the study's values at every element of the space, and write what was found."""
    if (correction := settings.correction) in (*SPATIAL, "rft") and space.geometry is None:
        raise InputError(f"regions have no neighbours, so use max or fdr in place of {correction}.")
    check_draws(settings.permutations, settings.seed)
    with stacked_values(study, space, out_dir) as data:
        return _infer(out_dir, study, space, data, settings)


def _infer(
    out_dir: Path, study: Study, space: Space, data: Stack, settings: InferenceSettings
) -> Inference:
    correction, design, geometry = settings.correction, study.design, space.geometry
    test = _tested(study, data, settings, space)
    maps: dict[str, Any] = _maps(test) | {"coverage": (len(data) - data.missing) / len(data)}
    chosen = "p_fwe" if correction == "max" else f"p_{correction.replace('-', '_')}"
    if correction == "rft" and geometry is not None:
        maps[chosen] = random_field_p(test, data, design.matrix, geometry)
    elif correction in SPATIAL:
        maps[chosen] = test.corrected[correction].p
    statistic = "t" if test.is_signed else "f"
    fields = {"statistic": statistic, "p_corrected": chosen}
    fields |= {name: name for name in maps if name in Inference._fields}
    files = {name: _write(out_dir, space, name, values) for name, values in maps.items()}
    outputs: dict[str, Any] = {
        field + ending: path
        for field, name in fields.items()
        for ending, path in files[name].items()
    }
    maps["p_corrected"] = maps[chosen]
    summary: dict[str, Any] = _summary(study, space, test, settings, maps[chosen]) | {
        "Finding": headline(design, space, maps, test.effect_size_name, study.question.change),
        "PoorFit": poor_fits(study, data),
        "CoverageWarning": _coverage_warning(study, space, data, maps["coverage"]),
    }
    largest = _largest(maps[statistic])
    return Inference(
        **outputs | space.write_places(out_dir) | Findings(study, space, data, maps).write(out_dir),
        finding=summary["Finding"],
        design=_write_design(out_dir / "design.tsv", study),
        model=write_json(out_dir / "model.json", summary),
        resamples=write_resamples(
            out_dir / "resamples.json", study, test, correction, settings.seed
        ),
        people=len(study.people),
        left_out=study.who_was_left_out,
        variables="; ".join(f"{name}: {text}" for name, text in design.variables.items()),
        positive_means=design.meaning if test.is_signed else "nothing; F has no sign",
        components=test.components,
        largest_t=largest if test.is_signed else None,
        largest_f=None if test.is_signed else largest,
        largest_statistic=largest,
        largest_effect=_largest(test.effect),
        largest_effect_size=_largest(maps["effect_size"]),
        effect_size_name=test.effect_size_name,
        least_p_fwe=test.p_fwe.min(),
        least_p_corrected=maps[chosen].min(),
        notes=" ".join(summary["Notes"]) or None,
        poor_fit=" ".join(summary["PoorFit"]) or None,
        coverage_warning=summary["CoverageWarning"],
    )


def _largest(values: Floats) -> float:
    return float(values.flat[np.abs(values).argmax()])


def _tested(
    study: Study, data: Stack, settings: InferenceSettings, space: Space
) -> PermutationTest:
    spatial = settings.correction in SPATIAL
    return permutation_test(
        data,
        study.design.matrix,
        study.design.tested,
        permutations=settings.permutations,
        seed=settings.seed,
        people=study.units,
        blocks=None if study.question.whole_blocks else study.blocks,
        variance=settings.variance,
        shuffle=settings.shuffle,
        components=settings.components,
        domain=space.domain if spatial else None,
        corrections=[settings.correction] if spatial else [],
        cluster_p=settings.cluster_p,
    )


def _maps(test: PermutationTest) -> dict[str, Any]:
    maps: dict[str, Any] = {"t": test.t} if test.is_signed else {"f": test.f}
    if test.deviation.ndim > 1:
        maps["t_squared"] = test.wald
    if "tfce" in test.corrected:
        maps["tfce"] = test.corrected["tfce"].score
    for name, limits in {"effect": test.interval(), "effect_size": test.effect_size()}.items():
        maps |= dict(zip((name, f"{name}_low", f"{name}_high"), limits, strict=True))
    for name in ("effect_size_low", "effect_size_high"):
        maps[name] = maps[name] * test.tested
    maps |= {name: getattr(test, name) for name in ("p_uncorrected", "p_fdr", "p_fwe", "tested")}
    return maps | {"counts": test.counts.astype(np.float32)}


def _write(out_dir: Path, space: Space, name: str, values: Any) -> dict[str, Path]:
    if name.startswith("p_"):
        return space.write(out_dir, name, stored_p(values), "p value")
    return space.write(out_dir, name, values, _INTENTS.get(name, "none"))


def _write_design(path: Path, study: Study) -> Path:
    """A row for each person or, if the design varies within people, for each scan."""
    taken = ("person", "session", "scans")
    columns = [n + VARIABLE_ENDING if n in taken else n for n in study.design.columns]
    rows = zip(study.rows, study.design.matrix, strict=True)
    if study.varies_within:
        cells = [[scan.visit.person, scan.visit.session or None, *x] for (scan,), x in rows]
        return write_table(path, ["person", "session", *columns], cells)
    own = {row[0].visit.person: x for row, x in rows}
    cells = [[person, study.scan_counts[person], *x] for person, x in own.items()]
    return write_table(path, ["person", "scans", *columns], cells)


def _summary(
    study: Study, space: Space, test: PermutationTest, settings: InferenceSettings, p: Floats
) -> dict[str, Any]:
    design, reference = study.design, test.reference
    below, above = test.critical(ALPHA)
    tested, counts = f"{test.tested.sum():,} {space.elements}", test.counts[test.tested]
    several = sum(n > 1 for n in study.scan_counts.values())
    averaged = not (study.varies_within or study.question.change)
    return {
        "FormatVersion": SUMMARY_VERSION,
        "People": study.people,
        "Scans": len(study.scans),
        "LeftOut": study.left_out,
        **({"Excluded": study.excluded} if study.excluded else {}),
        "PeopleWithAveragedScans": several if averaged else 0,
        "Change": study.question.change,
        "Time": study.question.time,
        "TimeInYears": study.has_dates,
        "Columns": design.columns,
        "TestedColumn": design.label,
        "ContrastName": design.name,
        "TestedVariables": design.involved,
        "EffectPer": design.effect_per,
        "PositiveMeans": design.meaning,
        "Levels": design.levels,
        "Variables": design.variables,
        "VariableSources": study.sources,
        "Statistic": "t" if test.is_signed else "F",
        "Components": test.components,
        "VectorLength": test.deviation[0].size,
        "NumeratorDegreesOfFreedom": reference.numerator,
        "DegreesOfFreedom": round(reference.denominator, 2),
        "Variance": "unequal" if test.robust else "equal",
        "CorrelationWithinPeople": test.correlation,
        "Unit": study.unit,
        "Null": test.method,
        "Notes": [*study.notes, *single_case_note(test, settings.variance, settings.shuffle)],
        "Correction": settings.correction,
        "Family": f"the {tested} of this model",
        "CriticalT": above if test.is_signed else None,
        "CriticalNegativeT": below if test.is_signed else None,
        "CriticalF": float(reference.f(np.asarray(above))),
        "EffectSize": test.effect_size_name,
        "LeastCount": int(counts.min()),
        "TestedWithGaps": int((counts < len(set(study.units))).sum()),
        "Elements": space.elements,
        "TestedVertices": int(test.tested.sum()),
        "SignificantVertices": int((p <= ALPHA).sum()),
    }


def single_case_note(test: PermutationTest, variance: str, shuffle: str = "auto") -> list[str]:
    """Says so if the test had to assume equal variances, unasked."""
    if test.robust or variance == "equal" or shuffle != "auto":
        return []
    return ["A tested level has one person, whose spread is taken to be that of everyone else."]


def _coverage_warning(study: Study, space: Space, data: Stack, coverage: Floats) -> str | None:
    """Name the people who lack much that nearly everyone else has."""
    common = coverage >= min(_COMMON, 1 - 1.5 / len(data))
    if not data.missing[common].any():
        return None
    gaps, rows = dict.fromkeys(study.people, 0), chain.from_iterable(data.bands())
    for person, row in zip(study.owners, rows, strict=True):
        if ((missing := np.isnan(row).any(axis=1)) & common).any():
            gaps[person] = max(gaps[person], int((space.gaps(missing) & common).sum()))
    limit = _LARGE_GAP * common.sum()
    large = [person for person in gaps if gaps[person] > limit]
    worst = (f"{person} ({gaps[person]})" for person in sorted(large, key=lambda p: -gaps[p]))
    if not large:
        return None
    return (
        f"Some {space.elements} that nearly everyone has are missing in {some_of(worst)}. They are "
        "tested among the others, where those are enough."
    )
