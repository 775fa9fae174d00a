"""Measure lfda's speed and statistical accuracy, and print the tables as Markdown."""

import argparse
import importlib
from pathlib import Path

from threadpoolctl import threadpool_limits

SECTIONS = (
    "speed",
    "races",
    "width",
    "scale",
    "defaults",
    "losses",
    "populations",
    "systems",
    "limits",
    "coverage",
    "learning",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument(
        "--peers", type=Path, help="the folder with the R environments r and pspline"
    )
    parser.add_argument("--plot", type=Path, help="where to save the plot of time against n")
    parser.add_argument("--share", type=float, default=1, help="of the simulations' draws to run")
    given = parser.parse_args()
    sections = given.sections or SECTIONS
    if set(sections) - set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    if {"speed", "races", "defaults", "losses", "populations"} & set(sections) and not (
        given.peers and (given.peers / "r").is_dir()
    ):
        parser.error("these sections need --peers; docs/performance.md says how to install them")
    arguments = {
        "speed": (given.peers, given.plot),
        "defaults": (given.peers, given.share),
        "races": (given.peers,),
        "losses": (given.peers,),
        "populations": (given.peers,),
        "systems": (given.share,),
        "limits": (given.share,),
        "learning": (given.share,),
    }
    for section in sections:
        module = importlib.import_module(f"benchmarks.{section}")
        with threadpool_limits(1):
            module.run(*arguments.get(section, ()))


if __name__ == "__main__":
    main()
