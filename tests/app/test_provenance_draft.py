"""The form of prov/: that of BEP028's draft, and that which earlier releases stored."""

import json
import shutil
from hashlib import sha256

import pytest

from datasets import copy_study, morphosphere
from morphosphere.core import InputError
from morphosphere.pipelines.reproduce.w3c import export_prov
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import read_section, recorded_sources

# The draft's one required key of each file, and the required keys of each thing in it.
REQUIRED = {
    "act": ("Activities", {"Id", "Label", "Command"}),
    "env": ("Environments", {"Id", "Label"}),
    "io": ("Files", {"Id", "Label"}),
    "soft": ("Software", {"Id", "Label", "Version"}),
}


def stored(out):
    paths = sorted(out.glob("prov/sub-01/prov-*"))
    return {p.stem.removeprefix("prov-sub01_"): json.loads(p.read_text()) for p in paths}


def store_as_before(out):
    unit = Unit(out, "sub-01")
    entities = stored(out)["io"]["Files"]
    for entity in entities:
        entity["Digest"] = {"SHA-256": entity.pop("Checksum")[0]["ChecksumValue"]}
    unit.prov_file("io").unlink()
    files = {name: sha for name, sha in unit.status()["Files"].items() if "_io.json" not in name}
    for suffix, fields in {"ent": {"Entities": entities}, "base": {"BIDSProvVersion": "0"}}.items():
        (path := unit.prov_file(suffix)).write_text(json.dumps(fields))
        files[path.relative_to(out).as_posix()] = sha256(path.read_bytes()).hexdigest()
    unit.update_status(Files=files, Revisions={"smooth": 0})


def test_files_have_the_drafts_names_keys_and_checksums(one_subject):
    files = stored(out := one_subject / "out")
    assert {suffix: list(fields) for suffix, fields in files.items()} == {
        suffix: [key] for suffix, (key, _) in REQUIRED.items()
    }
    described = {}
    for suffix, (key, required) in REQUIRED.items():
        assert all(required <= set(item) for item in files[suffix][key])
        described |= {item["Id"]: item for item in files[suffix][key]}
    for item in described.values():
        links = [
            link for k in ("Used", "AssociatedWith", "GeneratedBy") for link in item.get(k, [])
        ]
        assert set(links) <= set(described)
    published = [file for file in files["io"]["Files"] if "AtLocation" in file]
    assert published
    for file in published:
        digest = sha256((out / file["AtLocation"]).read_bytes()).hexdigest()
        assert file["Checksum"] == [
            {"ChecksumAlgorithm": "spdx:checksumAlgorithm_sha256", "ChecksumValue": digest}
        ]
    assert "BEP028" in files["soft"]["Software"][0]["ProvenanceDraft"]


def test_the_earlier_form_is_read_and_then_replaced(one_subject, tmp_path):
    bids, out = copy_study(one_subject, tmp_path / "study")
    store_as_before(out)
    old, new = (Unit(folder, "sub-01") for folder in (out, one_subject / "out"))
    assert read_section(old, "io") == read_section(new, "io")
    assert recorded_sources(old) == recorded_sources(new) != {}
    assert "all are as recorded" in morphosphere("verify", out)
    morphosphere("export-prov", out, tmp_path / "w3c.json")
    exported = json.loads((tmp_path / "w3c.json").read_text())
    assert len(exported["wasGeneratedBy"]) == sum(
        "GeneratedBy" in file for file in read_section(new, "io")
    )

    morphosphere(bids, out, "participant", "--density", "10k")
    assert set(stored(out)) == set(REQUIRED)


def test_an_export_replaces_only_an_export_of_the_same_study(one_subject, tmp_path):
    ours, theirs = tmp_path / "ours.json", tmp_path / "theirs.json"
    assert export_prov(one_subject / "out", ours) == export_prov(one_subject / "out", ours)
    theirs.write_text('{"prefix": {"nipype": "http://nipy.org/nipype/terms/"}}')
    other = shutil.copytree(one_subject / "out/prov", tmp_path / "other/prov").parent
    for path in (ours, theirs):
        before = path.read_bytes()
        with pytest.raises(InputError, match="is no earlier export of"):
            export_prov(other, path)
        assert path.read_bytes() == before
