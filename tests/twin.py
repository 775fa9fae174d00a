"""The tracer's interface in plain numpy: it runs a kernel's source, with no compiler."""

import ast
import inspect
import sys
import types
from functools import cache

import numpy as np


class Lanes(np.ndarray):
    def if_above(self, threshold, then, otherwise):
        return np.where(self > threshold, then, otherwise).view(Lanes)

    def sqrt(self):
        return np.sqrt(self)

    def split(self):
        mantissa, exponent = np.frexp(self)
        return 2 * mantissa, exponent - 1.0

    def __mul__(self, other):
        """A literal zero stays one, as the kernels ask which entries are."""
        return 0 if isinstance(other, (int, float)) and other == 0 else super().__mul__(other)

    __rmul__ = __mul__

    def __iadd__(self, other):
        return self + other


class Memory:
    def __init__(self, array, width):
        self.array, self.shape, self.width = array, array.shape, width
        self.written = np.zeros(array.shape, bool)

    def _cells(self, table, where, count):
        *leading, slot = where
        cells = table[tuple(leading)].reshape(-1)[slot * count : (slot + 1) * count]
        assert min(where) >= 0
        assert len(cells) == count
        return cells

    def __getitem__(self, where):
        return self._cells(self.array, where, self.width).copy().view(Lanes)

    def __setitem__(self, where, value):
        self._cells(self.array, where, self.width)[:] = value
        self._cells(self.written, where, self.width)[:] = True

    def shared(self, *where):
        return self._cells(self.array, where, 1).repeat(self.width).view(Lanes)

    def integer(self, *where):
        return int(self._cells(self.array, where, 1)[0])


class Carried:
    def __init__(self, width, start):
        self.width = width
        self.set(start)

    def get(self):
        return self.value

    def set(self, value):
        self.value = (value + np.zeros(self.width)).view(Lanes)


class _Loops(ast.NodeTransformer):
    """`with code.loop(a, b) as i` and `with state.sweep() as ...` become `for` loops."""

    def visit_With(self, node):
        body = self.generic_visit(node).body
        for item in reversed(node.items):
            body = [ast.For(item.optional_vars, item.context_expr, body, [])]
        return body[0]


@cache
def _unrolled(name):
    tree = ast.fix_missing_locations(
        _Loops().visit(ast.parse(inspect.getsource(sys.modules[name])))
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = [] if node.name in ("sweep", "_bridge") else node.decorator_list
    module = dict(vars(sys.modules[name]))
    exec(compile(tree, name, "exec"), module)
    if name.endswith("kernels"):
        module["Filter"] = _unrolled("lfda.solvers.statespace.filtering")["Filter"]
    return module


def interpret(write, structure, width, arrays):
    """Each array after the kernel has run, and which of its cells were written."""
    code = types.SimpleNamespace(loop=range, carried=lambda start: Carried(width, start))
    memories = [Memory(array, width) for array in arrays]
    with np.errstate(all="ignore"):
        _unrolled(write.__module__)[write.__name__](code, structure, *memories)
    return [(memory.array, memory.written) for memory in memories]
