"""What differed between the environments of a study and of its rerun."""

from collections.abc import Iterable

from morphosphere.core.errors import InputError, some_of
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import read_section


def environment_differences(pairs: Iterable[tuple[Unit, Unit]]) -> list[tuple[str, str, str]]:
    """Each thing that differs, with what it was and what it is."""
    differences: set[tuple[str, str, str]] = set()
    changed_code = set()
    for old, new in pairs:
        try:
            before = _circumstances(old)
        except InputError:
            differences.add(("environment", "not readable", "recorded"))
            continue
        after = _circumstances(new)
        for step, what in before.keys() & after.keys():
            then, now = before[step, what], after[step, what]
            if then != now and what == "code":
                changed_code.add(after[step, "node"])
            elif then != now:
                differences.add((what, then, now))
    code = (f"code or libraries of {some_of(sorted(changed_code))}", "as recorded", "changed")
    return [*sorted(differences), code] if changed_code else sorted(differences)


def _circumstances(unit: Unit) -> dict[tuple[str, str], str]:
    """By step and by what they describe."""
    described = {item["Id"]: item for part in ("env", "soft") for item in read_section(unit, part)}
    found: dict[tuple[str, str], str] = {}
    revisions = unit.status().get("Revisions", {})
    for activity in read_section(unit, "act"):
        environment = described[activity["Used"][0]]
        own = {
            "node": activity["Label"],
            f"results of {activity['Label']}": f"revision {revisions.get(activity['Label'], 1)}",
            "code": activity["CodeDigest"],
            "morphosphere": described[activity["AssociatedWith"][0]]["Version"],
            "Python": environment["Label"].removeprefix("Python "),
            "operating system": environment["OperatingSystem"],
            "processor": environment["Processor"],
            **environment["Dependencies"],
        }
        found |= {(activity["Step"], what): value for what, value in own.items()}
    return found
