"""Print pip constraints that hold each dependency at the lowest version that is allowed."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in group:
        name, bounded, version = requirement.partition(">=")
        if bounded:
            print(f"{name.partition('[')[0]}=={version}")
