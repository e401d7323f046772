"""Adds the API reference to the manual: a page for each package, from its public names."""

import ast
from pathlib import Path

from mkdocs.structure.files import File

SOURCE = Path(__file__).parents[1] / "src" / "morphosphere"


def on_files(files, config):
    pages = ["python-examples.md"]
    for stub in sorted(SOURCE.glob("*/__init__.pyi")):
        package, tree = f"morphosphere.{stub.parent.name}", ast.parse(stub.read_text("utf-8"))
        imports = [line for line in tree.body if isinstance(line, ast.ImportFrom)]
        origins = {alias.name: line.module for line in imports for alias in line.names}
        entries = [f"::: {package}.{origins[name]}.{name}" for name in sorted(origins)]
        text = "\n\n".join([f"# {package}", f"Import these names from `{package}`.", *entries])
        pages.append(f"api/{stub.parent.name}.md")
        files.append(File.generated(config, pages[-1], content=text))
    config.nav.append({"API": pages})
    return files
