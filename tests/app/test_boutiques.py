"""The descriptor, as Boutiques' own tools read it."""

import json
import shlex
from pathlib import Path

import boutiques
import pytest
from boutiques.invocationSchemaHandler import InvocationValidationError

from morphosphere.pipelines.cli import main
from morphosphere.pipelines.options.catalogue import DEFAULTS
from morphosphere.pipelines.options.parsing import parse_options

REQUIRED = {"InputDataset": ["/my data"], "OutputLocation": "/été", "AnalysisLevel": "dataset"}


@pytest.fixture
def descriptor(capsys):
    assert main(["--bids-exec-spec"]) == 0
    return capsys.readouterr().out


def simulated(descriptor, invocation):
    """The options that the app reads from the command that Boutiques would give a shell."""
    run = boutiques.execute("simulate", descriptor, "-i", json.dumps(REQUIRED | invocation))
    program, *words = shlex.split(run.shell_command)
    assert program == "morphosphere"
    return parse_options(words)


def test_descriptor_is_valid_and_has_the_identifiers_that_bids_requires(descriptor):
    boutiques.validate(descriptor)
    content = json.loads(descriptor)
    identifiers = {entry["id"] for entry in content["inputs"]}
    assert identifiers >= {*REQUIRED, "Help", "ToolVersion", "SubjectLabel", "SessionLabel"}
    assert "BIDSAppSpecVersion" in content["custom"]


def test_text_reaches_the_app_as_it_was_written(descriptor):
    formula = "group * age + C(site) + Q('scan $time')"
    options = simulated(
        descriptor,
        {
            "Formula": formula,
            "Contrast": "-age",
            "Reference": ["site=São Paulo", "group=healthy control"],
            "SubjectLabel": ["01", "02"],
            "Exclude": "/my data/left out.tsv",
            "ClusterP": 1e-5,
            "Degree": "auto",
            "WholeBlocks": True,
            "DryRun": False,
        },
    )
    assert (options.bids_dir, options.out_dir) == (Path("/my data"), Path("/été"))
    assert (options.level, options.formula, options.contrast) == ("group", formula, "-age")
    assert options.reference == ["site=São Paulo", "group=healthy control"]
    assert options.participant_label == ["01", "02"]
    assert options.exclude == Path("/my data/left out.tsv")
    assert (options.cluster_p, options.degree) == (1e-5, "auto")
    assert (options.whole_blocks, options.dry_run) == (True, False)


def test_every_option_comes_back_with_its_value_and_type(descriptor):
    invocation, expected = {}, {}
    for entry in json.loads(descriptor)["inputs"]:
        name = entry.get("command-line-flag", "")[2:].replace("-", "_")
        if name in ("", "help", "version", "config"):
            continue
        name = {"level": "output_level"}.get(name, name)  # The positional has that name.
        value = {
            "Flag": True,
            "File": f"/a folder/{name}",
            "Number": entry.get("maximum", entry.get("minimum")),
            "String": entry.get("value-choices", ["auto"])[-1],
        }[entry["type"]]
        parsed = Path(value) if entry["type"] == "File" else value
        invocation[entry["id"]] = [value] if entry.get("list") else value
        expected[name] = [parsed] if entry.get("list") else parsed
    assert set(expected) == set(DEFAULTS) - {"config"}
    options = simulated(descriptor, invocation)
    assert {name: getattr(options, name) for name in expected} == expected


def test_options_left_out_do_not_overrule_a_config_file(descriptor, tmp_path):
    (tmp_path / "study.toml").write_text("fwhm = 4")
    invocation = {"Config": str(tmp_path / "study.toml"), "AnalysisLevel": "subject"}
    options = simulated(descriptor, invocation)
    assert (options.fwhm, options.level) == (4, "participant")


@pytest.mark.parametrize(
    "invocation",
    [{"Fwhm": -1}, {"Permutations": 2.5}, {"Density": "32k"}, {"InputDataset": ["/a", "/b"]}],
)
def test_boutiques_refuses_what_the_app_would(descriptor, invocation):
    with pytest.raises(InvocationValidationError):
        simulated(descriptor, invocation)
