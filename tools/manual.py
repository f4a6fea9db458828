"""Builds the manual as a site in build/docs: its pages, a reference from docstrings, and the notebooks."""

import functools
import importlib
import inspect
import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from sphinx.cmd.build import build_main

import lqcd

SOURCE, SITE = Path("build/docs-source"), Path("build/docs")
MODULES = ["lqcd", "lqcd.solvers", "lqcd.testing", "lqcd.analysis", "lqcd.jax", "lqcd.torch"]
CONFIGURATION = f"""
project, release, html_theme, html_show_copyright = "lqcd", "{lqcd.__version__}", "furo", False
html_title, html_static_path, html_css_files = "lqcd", ["docs/site.css"], ["site.css"]
smartquotes = False  # which would bend the quotes of Python's strings, and primes
extensions = ["myst_nb"]
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
nb_execution_mode = "off"
toc_object_entries_show_parents = "hide"
"""


def signature_of(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return re.sub(r"<class '[\w.]*?(\w+)'>", r"\1", str(inspect.Signature(bare)))


def prose_of(value: Any) -> str:
    """Docstrings are plain text but for `code`, so other marks of Markdown are escaped."""
    pieces = re.split(r"(`[^`]*`|^    .*$)", inspect.getdoc(value) or "", flags=re.M)
    return "".join(part if i % 2 else re.sub(r"([*_<\[$])", r"\\\1", part) for i, part in enumerate(pieces))


def members_of(kind: type) -> Iterator[str]:
    for name in dir(kind):
        owner = next((base for base in kind.__mro__ if name in vars(base)), object)
        if name.startswith("_") or not owner.__module__.startswith("lqcd"):
            continue
        member = getattr(kind, name)
        if isinstance(member, property | functools.cached_property):
            yield f"```{{py:property}} {name}\n{prose_of(member)}\n```\n"
        elif inspect.isroutine(member):
            binding = type(vars(owner)[name])
            flag = f":{binding.__name__}:\n" if binding in (classmethod, staticmethod) else ""
            yield f"```{{py:method}} {name}{signature_of(member)}\n{flag}\n{prose_of(member)}\n```\n"


def entry_of(name: str, value: Any) -> str:
    if not inspect.isclass(value):
        return f"````{{py:function}} {name}{signature_of(value)}\n\n{prose_of(value)}\n````\n"
    signature = signature_of(value) if inspect.isfunction(value.__init__) else ""
    return f"````{{py:class}} {name}{signature}\n\n{prose_of(value)}\n\n{''.join(members_of(value))}````\n"


def reference() -> str:
    text = "# Reference\n\nEvery public name, with its docstring.\n"
    # Only the docstrings of the bridges are needed, and not their frameworks.
    with mock.patch.dict(sys.modules, {name: mock.MagicMock() for name in ("jax", "jax.numpy", "torch")}):
        bridges = {name: importlib.import_module(name) for name in MODULES[-2:]}
    for name in MODULES:
        module = bridges.get(name) or importlib.import_module(name)
        text += f"\n## {name}\n\n```{{py:module}} {name}\n```\n"
        values = {own: getattr(module, own) for own in sorted(module.__all__, key=str.lower)}
        text += "".join(entry_of(own, value) for own, value in values.items() if not inspect.ismodule(value))
    return text


def contents(pages: list[str]) -> str:
    return "\n".join(["\n```{toctree}\n:hidden:\n", *pages, "```\n"])


def gallery() -> str:
    """Each notebook's title, over its last plot."""
    text, notebooks = "# Notebooks\n", sorted(Path("examples").glob("*.ipynb"))
    for path in notebooks:
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
        plot = "".join([data["image/png"] for data in outputs if "image/png" in data][-1]).replace("\n", "")
        text += f"\n## [{cells[0]['source'][0].strip('# ').strip()}]({path})\n\n"
        text += f'<img src="data:image/png;base64,{plot}" alt="Its last plot">\n'
    return text + contents([str(path) for path in notebooks])


def main() -> int:
    shutil.rmtree(SOURCE, ignore_errors=True)
    for folder in ("docs", "examples", "tests"):
        shutil.copytree(folder, SOURCE / folder)
    for name in ("CONTRIBUTING.md", "LICENSE", "CITATION.cff"):
        shutil.copy(name, SOURCE)
    readme = Path("README.md").read_text(encoding="utf-8")
    pages = re.findall(r"\]\((docs/[\w-]+|CONTRIBUTING)\.md\)", readme.partition("## Manual")[2])
    (SOURCE / "index.md").write_text(
        readme + contents([*dict.fromkeys(pages), "gallery", "reference"]), "utf-8"
    )
    (SOURCE / "reference.md").write_text(reference(), "utf-8")
    (SOURCE / "gallery.md").write_text(gallery(), "utf-8")
    (SOURCE / "conf.py").write_text(CONFIGURATION)
    doctrees = f"{SOURCE}/.doctrees"
    return build_main(["--quiet", "--fail-on-warning", "--doctree-dir", doctrees, str(SOURCE), str(SITE)])


if __name__ == "__main__":
    sys.exit(main())
