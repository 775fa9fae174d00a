"""Groups of flags that several commands share."""

from argparse import ArgumentParser, _ArgumentGroup

from lfda.cli.parser import (
    Once,
    confidence_level,
    delimiter,
    lam_choice,
    named_range,
    named_value,
    operator_or_order,
    whole_number,
)

BASES = ("bspline", "fourier", "polynomial", "legendre", "symbolic")
SHAPES = ("increasing", "decreasing", "convex", "concave", "nonnegative")


def add_file(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a text table or a workbook; - is standard input"
    )
    add = parser.add_argument_group("columns, by name or by number from 1").add_argument
    add(
        "--time",
        metavar="COLUMN",
        action="append",
        help="the times or dates (default: the first column); repeat it to join a date "
        "and a clock, or a year, a month and a day",
    )
    add(
        "--value",
        metavar="COLUMN",
        action="append",
        default=[],
        help="a curve; may be repeated (default: every other numeric column)",
    )
    add("--weights", metavar="COLUMN", help="inverse variances; 0 leaves a row out")
    add("--group", metavar="COLUMN", help="in a long table, the label of each row's curve")
    add = parser.add_argument_group("reading, where the file leaves doubt").add_argument
    add("--header", metavar="LINE", type=whole_number, help="the line of names; 0 for none")
    add("--delimiter", metavar="CHAR", type=delimiter, help="one character, tab or space")
    add("--decimal", metavar="MARK", choices=(".", ","), help="the decimal mark: . or ,")
    add(
        "--dates",
        metavar="ORDER",
        choices=("dmy", "mdy", "ymd", "clock", "none"),
        help="dmy, mdy or ymd; clock reads 10.30 as 10:30; none keeps 20200131 a number",
    )
    add(
        "--missing",
        metavar="CODE",
        action="append",
        default=[],
        help="a value that means missing, or none; may be repeated",
    )
    add(
        "--transpose", action="store_true", help="each row is a curve, and the header has the times"
    )
    add("--sheet", metavar="NAME", help="the worksheet (default: the first with data)")
    add("--encoding", metavar="NAME", default="utf-8-sig", help="such as cp1252 (default: UTF-8)")


def add_operator(parser: ArgumentParser, sums: bool = True) -> None:
    add = parser.add_argument_group("operator (default: D^2)").add_mutually_exclusive_group()
    add.add_argument(
        "-L",
        "--operator",
        action=Once,
        type=operator_or_order,
        help="an operator, m for D^m, or ODEs, which may name columns; parameters are estimated",
    )
    add.add_argument(
        "--targets",
        metavar='"F, G"',
        action="append",
        help="functions to leave unpenalized; the operator is derived from them",
    )
    if not sums:
        parser.set_defaults(term=None)
        return
    add.add_argument(
        "--term",
        metavar="NAME=OPERATOR",
        action="append",
        type=named_value,
        help="one term of a sum, with its own λ; repeat it",
    )


def add_lam(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("amount of smoothing").add_argument
    add(
        "--lam",
        type=lam_choice,
        help="0 to inf, auto (default), gcv, reml or cv; for a sum, NAME=NUMBER,NAME=NUMBER",
    )
    add("--df", type=float, help="choose λ to give these degrees of freedom")
    add("--folds", metavar="K", type=whole_number, help="cross-validate on K interleaved folds")
    add("--pooled", action="store_true", default=None, help="one λ for all curves")
    add("--adaptive", action="store_true", default=None, help="let the smoothing vary with t")


def add_noise(group: _ArgumentGroup, kinds: tuple[str, ...] = ("ar1",)) -> None:
    meanings = {
        "auto": "the default",
        "none": "independent errors",
        "ar1": "serially correlated errors",
        "by_time": "a variance for each time",
    }
    kinds = ("auto", "none", *kinds)
    described = "; ".join(f"{kind}: {meanings[kind]}" for kind in kinds)
    group.add_argument("--noise", choices=kinds, help=described)


def add_model(parser: ArgumentParser, driven: bool = True) -> _ArgumentGroup:
    group = parser.add_argument_group("model")
    add = group.add_argument
    add("--period", metavar="P", help="the curve is periodic; with dates also 24h, 7d or 1y")
    add_free = group.add_mutually_exclusive_group().add_argument
    add_free("--unpenalized", metavar='"F, G"', action=Once, help="functions added free of penalty")
    add_free(
        "--covariate",
        metavar="COLUMN",
        action="append",
        help="a column added free of penalty; may be repeated",
    )
    if not driven:
        return group
    add("--forcing", metavar="U", help="penalize Lx - U(t); mean shrinks curves to their mean")
    add(
        "--bounds",
        metavar="NAME=LOW,HIGH",
        action="append",
        type=named_range,
        help="where to seek a free parameter; may be repeated",
    )
    return group


def add_basis(parser: ArgumentParser, title: str, default: str | None) -> _ArgumentGroup:
    group = parser.add_argument_group(title)
    add = group.add_argument
    add("--basis", metavar="KIND", choices=BASES, default=default, help=", ".join(BASES))
    add("--size", metavar="K", type=whole_number, help="the number of functions")
    add("--order", metavar="M", type=whole_number, help="B-splines' degree + 1 (default: 4)")
    add("--breaks", metavar="T", nargs="+", help="B-splines' breaks, both ends included")
    add("--functions", metavar='"F, G"', help="the functions of a symbolic basis")
    add("--domain", metavar=("A", "B"), nargs=2, help="the interval that the basis covers")
    return group


def add_fitted_table(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("table of fitted values")
    add = group.add_argument
    add("-o", "--output", metavar="OUT.csv", help="CSV or .xlsx; - is standard output")
    add(
        "--derivative",
        metavar="NU",
        action="append",
        type=whole_number,
        help="this derivative instead of the curve (0); may be repeated",
    )
    add(
        "--band",
        metavar="LEVEL",
        nargs="?",
        const=0.95,
        type=confidence_level,
        help="add confidence limits and standard errors (default level: 0.95)",
    )
    add(
        "--band-kind",
        metavar="KIND",
        choices=("posterior", "sampling", "prediction"),
        help="posterior (default) allows for the bias of smoothing; sampling does not; "
        "prediction is for a new observation",
    )
    add("--simultaneous", action="store_true", help="limits that hold at all times at once")
    add("--components", action="store_true", help="add each term of a sum")
    add("--mean", action="store_true", help="the mean of the curves, in their place")
    add = group.add_mutually_exclusive_group().add_argument
    add("--grid", metavar="N", type=whole_number, help="at N even times, not the file's")
    add("--at", metavar="T", nargs="+", action="extend", help="at these times or dates")


def add_features(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "features, of the curves or their first --derivative"
    ).add_argument
    add("--peak", action="store_true", help="the time and height of the highest point, with limits")
    add("--trough", action="store_true", help="the same for the lowest")
    add(
        "--roots", metavar="LEVEL", nargs="?", const="0", help="where it crosses LEVEL (default: 0)"
    )
    add("--between", metavar=("A", "B"), nargs=2, help="seek those three from A to B")
    add(
        "--integral",
        metavar=("A", "B"),
        nargs=2,
        help="the curve's area, with limits; B may be inf",
    )
    add(
        "--cycle", action="store_true", help="amplitude and phase of the null space's slowest cycle"
    )
    add(
        "--pca",
        metavar="COUNT",
        type=whole_number,
        help="principal components: their shares and each curve's scores; --plot draws them",
    )
    add = (
        parser.add_argument_group("other pictures, for --plot")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--phase-plane", action="store_true", help="acceleration against velocity")
    add("--kernel", metavar="T", help="the weight that the estimate at T gives each observation")


def add_reporting(parser: ArgumentParser, running: bool = True) -> None:
    add = parser.add_argument_group("running and reporting").add_argument
    add("--json", action="store_true", help="print the results for scripts")
    add("--plot", metavar="OUT.png", help="draw the result: .png, .svg, .pdf and others")
    if not running:
        return
    add("--workers", metavar="N", type=whole_number, help="threads (default: all cores)")
    add("--progress", action="store_true", help="count off the work even without a terminal")


def add_symbolic_reporting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--domain", metavar=("A", "B"), nargs=2, help="look for singular points from A to B")
    add("--latex", action="store_true", help="write formulas in LaTeX")
    add("--json", action="store_true", help="print the results for scripts")
