"""The inputs that the nodes for linear models share."""

from pathlib import Path
from typing import Annotated, Literal

ChangeName = Literal["difference", "rate", "relative-rate", "dilatation-rate"]

Formula = Annotated[str, "The model, such as 'group + age + sex'."]
Contrast = Annotated[
    str,
    "What to test: a term, a column such as group[patient], or a sum such as "
    "'site[b] - site[c]'. Several, split by commas, get an F test. 'NAME = ...' names it.",
]
Permutations = Annotated[int, "Resamples for the p-values."]
Seed = Annotated[int, "Seed of the resamples."]
References = Annotated[list[str] | None, "Reference levels, such as group=control."]
CovariateFile = Annotated[Path | None, "Take covariates from here, by participant_id."]
Phenotypes = Annotated[
    list[Path] | None, "More such tables, which may have a session_id; or sub-ID_sessions.tsv."
]
Exclude = Annotated[Path | None, "People or scans to leave out: a list of IDs, or a table."]
Variance = Annotated[
    Literal["auto", "equal", "unequal"],
    "Equal takes the classical statistic and Freedman-Lane permutations. The others allow for "
    "unequal spread and skew; only auto takes a single case.",
]
Shuffle = Annotated[
    Literal["auto", "permute", "flip"],
    "Reorder people or flip signs. Either assumes equal variances.",
]
Blocks = Annotated[str | None, "Column, such as site, within whose values people are compared."]
WholeBlocks = Annotated[bool, "Keep each block together instead, as for families."]
IgnoredColumns = Annotated[list[str] | None, "Family, site or scanner columns to disregard."]
Time = Annotated[str | None, "Column with each visit's age, time or date."]
Change = Annotated[
    ChangeName | None,
    "Model each person's change: last minus first, slope, slope of the logarithm, or that of "
    "1 + the values.",
]
Components = Annotated[int | None, "For vectors, test only this many principal components."]
