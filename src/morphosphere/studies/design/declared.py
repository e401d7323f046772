"""Find the columns in which a study's tables say who is related, and where each scan was taken."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence

from morphosphere.core.table import plain_name
from morphosphere.stats.covariates import Source, unknown_column
from morphosphere.stats.people import Visit, visit_of

_ID = "(id|identifier|no|nr|num|number|code|key|label|index|name)"
_KIN = (
    "(rel|genetic|bio|biological)?"
    "(family|fam|household|pedigree|litter|sibship|(co)?(twin|sibling|sib)s?(pair|set|ship)?|pair)"
)
_FAMILY = re.compile(f"{_KIN}{_ID}?|(mother|father|maternal|paternal|parent|f)id")
_SURELY_FAMILY = re.compile(f"(rel)?(family|fam|household|pedigree|litter){_ID}|litter")
_SITE = re.compile(
    "(mri?(info)?|scan|scanning|imaging|acq|acquisition|study|recruit(ment|ing)?|testing|data"
    "|collection|assessment|clinical|research)*"
    "(site|center|centre|scanner|institution|hospital|manufacturers?|vendor|device(?=serial)"
    "|station|(magnetic)?fieldstrength)"
    f"(scanner|site|model|type|make|serial|manufacturer|vendor|location|{_ID})*(idl)?"
)
_NO_FAMILY = re.compile(
    r"no|none|unknown|missing|unrelated|single(ton)?|no[nt][ _-]?twin|false", re.I
)
_CODE = re.compile(r"0+|-\d+|9{2,}")
_LARGE_FAMILY = 8

Cells = dict[Visit, str]


def is_family(name: str) -> bool:
    """Whether a column is named as family_id or twin_pair are; family_history is not."""
    return bool(_FAMILY.fullmatch(_letters(name)))


def is_site(name: str) -> bool:
    """Whether a column is named as site or scanner_model are; lesion_site is not."""
    return bool(_SITE.fullmatch(_letters(name)))


def ignored_columns(sources: Sequence[Source], patterns: Sequence[str]) -> set[str]:
    """The plain names of the columns that names or shell patterns match."""
    names, found = {plain_name(n) for one in sources for n in one.table.columns}, set()
    for pattern in patterns:
        wanted = plain_name(pattern)
        if not (own := names & {wanted} or set(fnmatch.filter(names, wanted))):
            raise unknown_column(pattern, (source.table for source in sources))
        found |= own
    return found


def declared(sources: Sequence[Source], wanted: Callable[[str], bool]) -> dict[str, Cells]:
    """The filled cells of the wanted columns, each value in one spelling.

    Tables of sessions overrule the others.
    """
    found: dict[str, Cells] = defaultdict(dict)
    spellings, levels = dict[str, str](), dict[str, str]()
    for _, table, visits, _ in sorted(sources, key=lambda source: source.rank):
        for name in filter(wanted, table.columns):
            cells = found[spellings.setdefault(plain_name(name), name)]
            for visit, text in zip(visits, table.columns[name], strict=True):
                if text:
                    cells.setdefault(visit, levels.setdefault(plain_name(text), text))
    return dict(found)


def values_at(cells: Cells, visits: Sequence[Visit]) -> list[str | None]:
    """A row with no session holds for all of them, and a scan with none takes any row."""
    anyhow = {visit.person: text for visit, text in reversed(cells.items())}
    return [
        cells.get(visit)
        or (cells.get(Visit(visit.person)) if visit.session else anyhow.get(visit.person))
        for visit in visits
    ]


def ties(name: str, cells: Cells) -> Iterator[tuple[str, Hashable]]:
    """People with the label of their family. There are none if the column holds something else,
    such as the order of birth or yes and no.
    """
    pairs = {(visit.person, text) for visit, text in cells.items()}
    if relatives := _named_relatives(pairs):
        yield from ((person, (name, min(person, other))) for person, other in relatives)
        return
    sizes = Counter(text for _, text in pairs if not _NO_FAMILY.fullmatch(text))
    largest = max((size for text, size in sizes.items() if not _CODE.fullmatch(text)), default=0)
    # 0 or 999 may be a family like any other, or stand for everyone who has none.
    sizes = Counter({text: n for text, n in sizes.items() if n <= largest + 1 and text[0] != "-"})
    sure = _SURELY_FAMILY.fullmatch(_letters(name))
    if len(sizes) > 2 and (sure or _are_small(list(sizes.values()))):
        yield from ((person, (name, text)) for person, text in pairs if text in sizes)


def _are_small(sizes: list[int]) -> bool:
    """Whether most people are in groups that could be families, unlike those of a count."""
    return 2 * sum(size for size in sizes if size <= _LARGE_FAMILY) > sum(sizes)


def _named_relatives(pairs: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
    """In a column such as cotwin_id, twins name each other."""
    people = {person.casefold(): person for person, _ in pairs}
    named = {(person, people.get(visit_of(text).person.casefold(), "")) for person, text in pairs}
    mutual = {(one, other) for one, other in named if one != other and (other, one) in named}
    return mutual if 2 * len(mutual) > len(pairs) else set()


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
