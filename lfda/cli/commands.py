"""The commands, with their help. Nothing here imports the library."""

from collections.abc import Callable
from functools import partial
from inspect import cleandoc
from typing import Any

from lfda import __version__
from lfda.cli import flags
from lfda.cli.parser import Parser, lam_choice, operator_or_order, whole_number

AddCommand = Callable[[str, str, str, str], Parser]


def build_parser() -> Parser:
    parser = Parser(
        prog="lfda",
        description="Smoothing with roughness penalties built from linear differential operators.",
        epilog=_examples(
            """
            lfda smooth data.csv -o fitted.csv
            lfda smooth weather.csv --targets "1, sin(2*pi*t/365), cos(2*pi*t/365)" --period 365
            lfda derive 1 t "exp(-t)"
            lfda discover data.csv
            lfda smooth --help
            """
        ),
    )
    parser.add_argument("--version", action="version", version=f"lfda {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for define in (
        _smooth,
        _population,
        _show,
        _derive,
        _inspect,
        _penalty,
        _eigen,
        _green,
        _compare,
        _discover,
        _check,
    ):
        define(partial(_add_command, commands))
    return parser


def _add_command(commands: Any, usage: str, function: str, purpose: str, examples: str) -> Parser:
    name = usage.split()[0]
    parser: Parser = commands.add_parser(
        name,
        help=purpose,
        usage=f"lfda {usage} [options]",
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        epilog=_examples(examples),
    )
    parser.set_defaults(command=f"lfda.cli.{function}")
    return parser


def _examples(text: str) -> str:
    return "examples:\n" + "\n".join(f"  {line}" for line in cleandoc(text).splitlines())


def _smooth(add_command: AddCommand) -> None:
    parser = add_command(
        "smooth FILE",
        "smooth:smooth",
        "smooth the curves in a file",
        """
        lfda smooth data.csv -o fitted.csv --plot fit.png
        lfda smooth weather.csv --targets "1, sin(2*pi*t/365), cos(2*pi*t/365)" --period 365
        lfda smooth melanoma.csv -L "D^4 + w^2*D^2" --json
        lfda smooth growth.csv -L 4 --derivative 2 --band --grid 200 -o acceleration.csv
        lfda smooth co2.csv --term trend=D^2 --term "season=D^2 + (2*pi)^2" --components
        lfda smooth visits.csv --group patient --time date --value weight -o -
        """,
    )
    flags.add_file(parser)
    flags.add_operator(parser)
    flags.add_lam(parser)
    model = flags.add_model(parser)
    flags.add_noise(model, ("ar1", "by_time"))
    model.add_argument(
        "--shape",
        metavar="SHAPE",
        choices=flags.SHAPES,
        action="append",
        help=", ".join(flags.SHAPES) + "; may be repeated",
    )
    add = model.add_argument
    add("--loss", help='robust, poisson, binomial or "quantile(0.9)" (default: squared)')
    add("--sigma", metavar="SD", type=float, help="the errors' standard deviation, if it is known")
    add(
        "--constraint",
        metavar="EQUATION",
        action="append",
        help='such as "x(0) = 0", "x\'(18) = 0" or "integral(0, 1) = 1"; may be repeated',
    )
    add("--until", metavar="COLUMN", help="each value is a mean from its time until this one")
    flags.add_basis(parser, "basis (default: none, the exact fit)", None)
    _add_results(parser)


def _population(add_command: AddCommand) -> None:
    parser = add_command(
        "population FILE",
        "smooth:population",
        "fit a mean curve and its subjects, who may have few points each",
        """
        lfda population visits.csv --group patient --time age --value height --plot fits.png
        lfda population visits.csv --group patient --mean --band --grid 100
        lfda population visits.csv --group patient --pca 2 --plot components.png
        """,
    )
    flags.add_file(parser)
    flags.add_operator(parser, sums=False)
    add = flags.add_model(parser, driven=False).add_argument
    add("--lam", type=lam_choice, help="that of the mean curve: auto (default) or a number")
    add("--sigma", metavar="SD", type=float, help="the errors' standard deviation, if it is known")
    _add_results(parser)


def _add_results(parser: Parser) -> None:
    flags.add_fitted_table(parser)
    flags.add_features(parser)
    parser.add_argument(
        "--save", metavar="FIT.lfda", help="keep the fit, for lfda show or lfda.load"
    )
    flags.add_reporting(parser)


def _show(add_command: AddCommand) -> None:
    parser = add_command(
        "show FIT",
        "smooth:show",
        "report a saved fit: its summary, values, features and picture",
        """
        lfda smooth growth.csv -L 4 --save growth.lfda
        lfda show growth.lfda --derivative 1 --peak --between 8 16
        lfda show growth.lfda --at 10 12 --band -o heights.csv
        """,
    )
    parser.add_argument("file", metavar="FIT", help="a file from --save, or from fit.save")
    parser.add_argument(
        "--dates", metavar="ORDER", choices=("dmy", "mdy", "ymd"), help="of dates in flags"
    )
    flags.add_fitted_table(parser)
    flags.add_features(parser)
    flags.add_reporting(parser, running=False)


def _eigen(add_command: AddCommand) -> None:
    parser = add_command(
        "eigen OPERATOR",
        "research_commands:eigen",
        "find the eigenvalues and eigenfunctions of a penalty",
        """
        lfda eigen D^2 --count 6 --plot modes.png
        lfda eigen "harmonic(365)" --domain 0 365 --periodic
        """,
    )
    _add_operator_argument(parser)
    add = parser.add_argument
    add("--domain", metavar=("A", "B"), nargs=2, default=("0", "1"), help="(default: 0 1)")
    add("--count", metavar="N", type=whole_number, default=10, help="(default: 10)")
    add("--periodic", action="store_true", help="among functions whose period is the domain")
    add("-o", "--output", metavar="OUT.csv", help="the functions at 201 even times")
    flags.add_reporting(parser, running=False)


def _green(add_command: AddCommand) -> None:
    parser = add_command(
        "green OPERATOR CONDITION ...",
        "research_commands:green",
        "derive Green's function under boundary conditions, and verify it",
        """
        lfda green D^2 "x(0)" "x(1)"
        lfda green "D^2 - 1" "x(0) - x(1)" "x'(0) - x'(1)" --plot green.png
        """,
    )
    _add_operator_argument(parser)
    parser.add_argument("conditions", metavar="CONDITION", nargs="+", help="what is to be 0")
    parser.add_argument("--latex", action="store_true", help="write the formula in LaTeX")
    flags.add_reporting(parser, running=False)


def _derive(add_command: AddCommand) -> None:
    parser = add_command(
        "derive FUNCTION ...",
        "operator_commands:derive",
        "derive the operator that annihilates some functions, and verify it",
        """
        lfda derive 1 "sin(2*pi*t/365)" "cos(2*pi*t/365)"
        lfda derive 1 t "exp(g*t)" --latex
        lfda derive "1, log(t)" --domain 1 10
        """,
    )
    parser.add_argument("targets", metavar="FUNCTION", nargs="+", help="a function of t")
    flags.add_symbolic_reporting(parser)


def _inspect(add_command: AddCommand) -> None:
    parser = add_command(
        "inspect OPERATOR",
        "operator_commands:inspect",
        "show an operator's factors, null space and singular points",
        """
        lfda inspect "D^4 + 0.65^2*D^2"
        lfda inspect "t^2*x'' - 2*x = 0" --domain -1 1
        lfda inspect "g' = -ka*g; c' = ka*g - ke*c"
        """,
    )
    _add_operator_argument(parser)
    flags.add_symbolic_reporting(parser)


def _penalty(add_command: AddCommand) -> None:
    parser = add_command(
        "penalty OPERATOR",
        "penalty:penalty",
        "write the penalty matrix of an operator in a basis",
        """
        lfda penalty D^2 --basis bspline --size 20 --domain 0 1 -o R.csv
        lfda penalty "D^3 + D" --basis fourier --size 7 --domain 0 "2*pi" -o R.mtx
        lfda penalty D^2 --breaks 0 1 2 4 8 --method simpson --points 801
        """,
    )
    _add_operator_argument(parser)
    basis = flags.add_basis(parser, "basis (default: bspline, from 0 to 1)", "bspline")
    basis.add_argument("--period", metavar="P", help="of a Fourier basis, or periodic B-splines")
    add = parser.add_argument
    methods = ("auto", "exact", "gauss", "simpson", "trapezoid")
    add("--method", metavar="NAME", choices=methods, default="auto", help=", ".join(methods))
    add("--points", metavar="N", nargs="+", help="for simpson and trapezoid: a count or a grid")
    add("-o", "--output", metavar="R.csv", help="CSV, or .mtx for Matrix Market (default: -)")
    add("--json", action="store_true", help="print the results for scripts")


def _compare(add_command: AddCommand) -> None:
    parser = add_command(
        "compare FILE OPERATOR ...",
        "learning_commands:compare",
        "rank operators for the data, best first",
        'lfda compare melanoma.csv D^2 D^4 "D^4 + w^2*D^2"',
    )
    flags.add_file(parser)
    parser.add_argument(
        "operators", metavar="OPERATOR", nargs="+", type=operator_or_order, help="a candidate"
    )
    flags.add_noise(flags.add_model(parser))
    flags.add_reporting(parser)


def _discover(add_command: AddCommand) -> None:
    parser = add_command(
        "discover FILE",
        "learning_commands:discover",
        "propose operators for the data, and rank them",
        "lfda discover melanoma.csv\nlfda discover co2.csv --noise ar1 --json",
    )
    flags.add_file(parser)
    flags.add_noise(parser.add_argument_group("model"))
    flags.add_reporting(parser)


def _check(add_command: AddCommand) -> None:
    parser = add_command(
        "check FILE OPERATOR",
        "learning_commands:check",
        "test whether the data lie in an operator's null space",
        'lfda check melanoma.csv D^2\nlfda check melanoma.csv "D^4 + w^2*D^2" --seed 1',
    )
    flags.add_file(parser)
    _add_operator_argument(parser)
    flags.add_noise(flags.add_model(parser), ("ar1", "by_time"))
    add = parser.add_argument_group("simulation").add_argument
    add("--seed", metavar="N", type=whole_number, help="makes the p-value repeatable")
    add("--simulations", metavar="N", type=whole_number, default=1999, help="(default: 1999)")
    flags.add_reporting(parser)


def _add_operator_argument(parser: Parser) -> None:
    parser.add_argument(
        "operator",
        metavar="OPERATOR",
        type=operator_or_order,
        help="an operator, an ODE, or m for D^m",
    )
