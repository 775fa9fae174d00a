"""Sphinx settings. Pages are plain Markdown; the build runs their code and shows its output."""

import re
import sys
from pathlib import Path

from sphinx.ext.napoleon import NumpyDocstring

import lfda

ROOT = Path(__file__).resolve().parents[1]

project = "lfda"
release = lfda.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc"]
exclude_patterns = ["_build"]

html_theme = "furo"
html_title = f"lfda {release}"
html_show_copyright = False
html_copy_source = False

default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
myst_heading_anchors = 3
smartquotes = False  # primes and double hyphens are meant

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 600
nb_merge_streams = True

NOTEBOOK = "---\nfile_format: mystnb\nkernelspec: {name: python3, display_name: Python}\n---\n"
SHELL = f'set -e; lfda() {{ "{sys.executable}" -m lfda "$@"; }}\n'
RUN = """
import subprocess
status, output = subprocess.getstatusoutput({!r})
print(output)
assert status == 0, output
"""
PYTHON = re.compile(r"^```python\n(.*?)^```$", re.M | re.S)
COMMANDS = re.compile(r"^```(?:sh|console)\n((?:\$ )?lfda .*?)^```$", re.M | re.S)
EXAMPLE = re.compile(r"^Source: \[examples/(\w+\.py)\]\(.*\)$", re.M)


def cell(code, *tags):
    return f"```{{code-cell}} ipython3\n:tags: [{', '.join(tags)}]\n\n{code.strip()}\n```"


def shell_cell(match):
    """Run the commands in a scratch folder. Of a transcript, show the real output."""
    script = match[1]
    transcript = script.startswith("$ ")
    if transcript:
        script = "".join(re.findall(r"^\$ (.*\n)", script, re.M))
    located = script.replace("lfda/data/", f'"{ROOT}"/lfda/data/')
    tags = ["remove-input"] if transcript else ["remove-input", "hide-output"]
    return f"```sh\n{script}```\n\n" + cell(RUN.format(SHELL + located), *tags)


def example_cell(match):
    code = (ROOT / "examples" / match[1]).read_text("utf-8")
    return f"`examples/{match[1]}`\n\n" + cell(code, "hide-input")


def as_notebook(app, docname, source):
    """Turn Python blocks, `lfda` commands and links to examples into cells."""
    text = PYTHON.sub(lambda match: cell(match[1]), source[0])
    text = EXAMPLE.sub(example_cell, COMMANDS.sub(shell_cell, text))
    if text != source[0]:
        source[0] = NOTEBOOK + text
        for path in [*ROOT.glob("lfda/**/*.py"), *ROOT.glob("examples/*.py")]:
            app.env.note_dependency(str(path))


def numpy_sections(app, what, name, obj, options, lines):
    """Napoleon as an extension would take all before a colon in a property's text for its type."""
    if what not in ("property", "attribute"):
        lines[:] = NumpyDocstring(lines).lines()


def setup(app):
    app.connect("autodoc-process-docstring", numpy_sections)
    app.connect("source-read", as_notebook)
