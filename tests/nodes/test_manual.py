import importlib
import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")


def test_the_python_examples_run(tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S)))
    done = subprocess.run(
        [sys.executable, "examples.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip().endswith("mean.shape.gii")
    assert "vertices" in (finding := re.search("^In .*", done.stdout, re.M)[0])
    assert "patient" in finding
    assert (tmp_path / "study/t.png").exists()
    assert (tmp_path / "work/cortex/L_smooth_dilatation/provenance.json").exists()


def test_the_public_names_exist():
    rows = re.findall(r"^\| `morphosphere\.(\w+)` \|(.*)", PAGE, re.M)
    assert len(rows) >= 10
    for package, names in rows:
        for name in re.findall(r"`(\w+)`", names):
            assert callable(getattr(importlib.import_module(f"morphosphere.{package}"), name))
