"""The library's advice names Python arguments; on the command line it should name flags."""

import re

_KEYWORDS = (
    "adaptive|basis|bounds|df|folds|forcing|group|lam|method|noise|order|period|points|pooled"
    "|shape|unpenalized"
)
_REWRITES = (
    (r"unpenalized=L\.null_space\(\)", "those functions to --unpenalized"),
    (r"use L\.subs\([^)]*\)", "write a number in its place"),
    (r"with L\.subs\([^)]*\)", "in the operator"),
    (r"see L\.null_space\(\) or L\.fundamental\(domain\)", "see lfda inspect"),
    (r"pass sparse=True", "write a .mtx file"),
    (r"a FourierBasis, or BSplineBasis\(.*\)", "leave out --domain, or make it one period long"),
    (r' or "simpson"', " or simpson"),
    (r"\A(lam|df|folds|workers|simulations|points) must", r"--\1 must"),
    (r", or None for all cores", ""),
    (r"give lam as a dict", "give --lam NAME=NUMBER,NAME=NUMBER"),
    (r"\bkind=\"(\w+)\"", r"--band-kind \1"),
    (rf"(?<![\w'(-])({_KEYWORDS})=(?:True\b|(?![\w\"]))", r"--\1"),
    (rf"(?<![\w'-])({_KEYWORDS})=(?:\"(\w+)\"|(?=\d))", r"--\1 \2"),
)


def in_flags(message: str) -> str:
    for pattern, replacement in _REWRITES:
        message = re.sub(pattern, replacement, message)
    return message
