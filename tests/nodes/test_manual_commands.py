"""The manual's commands and options are given to the real parsers, and nothing is run."""

import argparse
import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest

from morphosphere.core.errors import InputError
from morphosphere.interfaces.nodes import node_names
from morphosphere.pipelines.cli import dispatch
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.options.parsing import app_parser

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}
COMMANDS = {*dispatch._TOOLS, *(name.replace("_", "-") for name in node_names())}
BLOCK = re.compile(r"^```.*?^```", re.S | re.M)
LINE = re.compile(r"^(?:\$ |(?:docker|apptainer) run .*? )?morphosphere(?:\.sif)? ([^>\n]*)", re.M)
# Those of Docker, Apptainer and uv.
FOREIGN = {"--bind", "--build-arg", "--cleanenv", "--secret", "--upgrade"}


class Parsed(BaseException):
    """Stops a command once its parser has taken the words."""


@pytest.fixture
def accepts(monkeypatch, tmp_path):
    """Gives words to the command, which raises an InputError if its parser refuses them."""

    def parse_only(parser, words):
        argparse.ArgumentParser.parse_args(parser, words)
        raise Parsed

    def give(words):
        with suppress(Parsed, SystemExit):
            dispatch._dispatch(words)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Parser, "parse_args", parse_only)
    return give


@pytest.fixture
def options(accepts, monkeypatch):
    """Each command's options by their flags. The app's are under its empty name."""
    asked = []
    monkeypatch.setattr(Parser, "print_help", lambda parser: asked.append(parser))
    found = {"": app_parser()._option_string_actions}
    for command in COMMANDS:
        accepts([command, "--help"])
        found[command] = asked.pop()._option_string_actions
    found["submit"] |= found[""]
    return found


def test_every_whole_command_is_accepted(accepts):
    commands = [
        (page, line)
        for page, text in PAGES.items()
        for block in BLOCK.findall(text)
        for line in LINE.findall(block.replace("\\\n", " "))
    ]
    assert len(commands) > 100
    refused = []
    for page, line in commands:
        try:
            accepts(shlex.split(line, comments=True))
        except InputError as error:
            refused.append(f"{page}: {line}: {error}")
    assert not refused, "\n".join(refused)


def is_taken(flag, value, actions):
    """A value in capitals stands for any."""
    if flag not in actions:
        return False
    choices = actions[flag].choices
    return not (choices and value) or value.isupper() or value in map(str, choices)


def test_every_option_in_the_text_exists_and_has_that_choice(options):
    unknown, count = [], 0
    for page, text in PAGES.items():
        if page == "docs/benchmarks.md":  # It also has the options of its scripts.
            continue
        for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text).replace("``", "")):
            first, *rest = span.removeprefix("morphosphere ").split() or [""]
            if first in COMMANDS:
                owners = [options[first]]
            elif first.startswith("--") or {"participant", "group"} & {first, *rest}:
                owners = options.values()
            else:
                continue
            for flag, value in re.findall(r"(--[a-z][\w-]*)(?:\s+([^-\s]\S*))?", span):
                count += 1
                if flag not in FOREIGN and not any(is_taken(flag, value, o) for o in owners):
                    unknown.append(f"{page}: {flag} in `{span}`")
    assert count > 300
    assert not unknown, "\n".join(unknown)
