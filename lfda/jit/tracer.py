"""Kernels that are written as plain arithmetic and compiled for one structure at a time.

The filter is a short chain of dependent divisions, so it is only fast when it is unrolled and
runs many λ, or many curves, side by side. A kernel here is an ordinary function that is run once
on symbolic `Lanes`. Its Python loops unroll, products with a literal 0 or 1 vanish, and what
remains goes to numba as SIMD instructions.
"""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from lfda.jit.caching import jit_in_place

_DOUBLE, _INTEGER, _LANE = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_FUSED = ("contract",)

_definitions: dict[str, tuple[Callable[..., None], Hashable, int]] = {}
_registering = threading.Lock()


class Lanes:
    """Several float64 values that go through the same arithmetic."""

    def __init__(self, code: "Code", value: ir.Value) -> None:
        self.code, self.value = code, value

    def _apply(self, instruction: str, left: Any, right: Any) -> "Lanes":
        emit = getattr(self.code.builder, instruction)
        return Lanes(self.code, emit(self.code.lift(left), self.code.lift(right), flags=_FUSED))

    def __add__(self, other: Any) -> Any:
        return self if is_literal(other, 0) else self._apply("fadd", self, other)

    def __sub__(self, other: Any) -> Any:
        return self if is_literal(other, 0) else self._apply("fsub", self, other)

    def __rsub__(self, other: Any) -> Any:
        return -self if is_literal(other, 0) else self._apply("fsub", other, self)

    def __mul__(self, other: Any) -> Any:
        if is_literal(other, 0) or is_literal(other, 1):
            return self if other else 0
        return self._apply("fmul", self, other)

    def __rtruediv__(self, other: Any) -> "Lanes":
        return self._apply("fdiv", other, self)

    def __neg__(self) -> "Lanes":
        return Lanes(self.code, self.code.builder.fneg(self.value))

    __radd__, __rmul__ = __add__, __mul__

    def if_above(self, threshold: float, then: Any, otherwise: Any) -> "Lanes":
        builder, lift = self.code.builder, self.code.lift
        above = builder.fcmp_ordered(">", self.value, lift(threshold))
        return Lanes(self.code, builder.select(above, lift(then), lift(otherwise)))

    def sqrt(self) -> "Lanes":
        builder, kind = self.code.builder, self.value.type
        name = f"llvm.sqrt.v{self.code.width}f64"
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return Lanes(self.code, builder.call(root, [self.value]))

    def split(self) -> tuple["Lanes", "Lanes"]:
        """A positive number's mantissa in [1, 2), and its binary exponent."""
        builder, words = self.code.builder, ir.VectorType(_INTEGER, self.code.width)

        def word(value: int) -> ir.Constant:
            return ir.Constant(words, [value] * self.code.width)

        def number(bits: ir.Value, exponent: int) -> Lanes:
            return Lanes(
                self.code, builder.bitcast(builder.or_(bits, word(exponent << 52)), self.value.type)
            )

        bits = builder.bitcast(self.value, words)
        mantissa = number(builder.and_(bits, word(2**52 - 1)), 1023)
        return mantissa, number(builder.lshr(bits, word(52)), 1023 + 52) - (2.0**52 + 1023)


def is_known(value: Any) -> bool:
    """Is it a number already as the kernel is written?"""
    return isinstance(value, (int, float))


def is_literal(value: Any, number: float) -> bool:
    return is_known(value) and value == number


class Index:
    """An integer known only when the kernel runs."""

    def __init__(self, code: "Code", value: ir.Value) -> None:
        self.code, self.value = code, value

    def __add__(self, other: "Index | int") -> "Index":
        return Index(self.code, self.code.builder.add(self.value, _integer(other)))

    def __sub__(self, other: "Index | int") -> "Index":
        return Index(self.code, self.code.builder.sub(self.value, _integer(other)))

    def __mul__(self, other: "Index | int") -> "Index":
        return Index(self.code, self.code.builder.mul(self.value, _integer(other)))


def _integer(value: Index | int) -> ir.Value:
    return value.value if isinstance(value, Index) else ir.Constant(_INTEGER, value)


class Memory:
    """A C-ordered array. Indexing reads or writes one value for each lane from the last axis.

    Its type is checked as the kernel is written, so the checks cost nothing when it runs.
    """

    def __init__(self, code: "Code", kind: Any, array: Any) -> None:
        self.code, self._kind, self._data = code, kind, array.data
        self.shape = [Index(code, size) for size in cgutils.unpack_tuple(code.builder, array.shape)]

    def _address(self, where: Any, dtype: Any = numba.float64) -> ir.Value:
        """Leading axes are indexed one by one; the last index counts flat through the rest."""
        *leading, flat = where
        if self._kind.dtype != dtype or len(leading) >= self._kind.ndim:
            raise TypeError(f"a kernel takes {dtype} by {len(where)} indices from {self._kind}")
        offset = Index(self.code, _integer(0))
        for axis, size in enumerate(self.shape):
            offset = offset * size + (leading[axis] if axis < len(leading) else 0)
        return self.code.builder.gep(
            self.code.builder.gep(self._data, [offset.value]), [_integer(flat)]
        )

    def _lanes(self, where: Any) -> ir.Value:
        *leading, slot = where
        address = self._address((*leading, slot * self.code.width))
        return self.code.builder.bitcast(address, self.code.kind.as_pointer())

    def __getitem__(self, where: Any) -> Lanes:
        return Lanes(self.code, self.code.builder.load(self._lanes(where), align=8))

    def __setitem__(self, where: Any, value: Any) -> None:
        if not self._kind.mutable:
            raise TypeError(f"a kernel writes to {self._kind}")
        self.code.builder.store(self.code.lift(value), self._lanes(where), align=8)

    def shared(self, *where: Index | int) -> Lanes:
        """One number, the same in every lane."""
        builder, blank = self.code.builder, ir.Constant(self.code.kind, ir.Undefined)
        first = builder.insert_element(blank, builder.load(self._address(where)), _LANE(0))
        everywhere = ir.Constant(ir.VectorType(_LANE, self.code.width), None)
        return Lanes(self.code, builder.shuffle_vector(first, blank, everywhere))

    def integer(self, *where: Index | int) -> Index:
        return Index(self.code, self.code.builder.load(self._address(where, numba.int64)))


class Carried:
    """A value that passes from one round of a loop to the next."""

    def __init__(self, code: "Code", start: Any) -> None:
        self._code, self._slot = code, cgutils.alloca_once(code.builder, code.kind)
        self.set(start)

    def get(self) -> Lanes:
        return Lanes(self._code, self._code.builder.load(self._slot))

    def set(self, value: Any) -> None:
        self._code.builder.store(self._code.lift(value), self._slot)


class Code:
    """The kernel being written."""

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self.builder, self.width = builder, width
        self.kind = ir.VectorType(_DOUBLE, width)

    def lift(self, value: Any) -> ir.Value:
        if isinstance(value, Lanes):
            return value.value
        return ir.Constant(self.kind, [float(value)] * self.width)

    def carried(self, start: Any) -> Carried:
        return Carried(self, start)

    @contextmanager
    def loop(self, start: Index | int, stop: Index | int) -> Iterator[Index]:
        """A loop that runs in the kernel, unlike Python's own."""
        with cgutils.for_range(self.builder, _integer(stop), _integer(start), _INTEGER) as loop:
            yield Index(self, loop.index)


@intrinsic(prefer_literal=True)
def _expand(_context: Any, name: Any, arrays: Any) -> Any:
    for kind in arrays:
        if not (isinstance(kind, numba.types.Array) and kind.layout == "C" and kind.aligned):
            raise TypeError(f"a kernel takes C-ordered arrays, not {kind}")

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, values: Any) -> Any:
        write, structure, width = _definitions[name.literal_value]
        code = Code(builder, width)
        unpacked = zip(arrays, cgutils.unpack_tuple(builder, values[1]), strict=True)
        memories = (
            Memory(code, kind, context.make_array(kind)(context, builder, value))
            for kind, value in unpacked
        )
        write(code, structure, *memories)
        return context.get_dummy_value()

    return numba.void(name, arrays), generate


@cache
def _sources(folder: Path) -> bytes:
    """All that a kernel in this folder can read. numba itself watches only the present file."""
    paths = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


@cache
def _kernel(write: Callable[..., None], structure: Hashable, width: int) -> Any:
    sources = _sources(Path(write.__code__.co_filename).parent)
    digest = hashlib.sha256(sources + repr((structure, width)).encode()).hexdigest()
    name = f"{write.__name__}_{digest[:16]}"
    _definitions[name] = (write, structure, width)

    def kernel(*arrays: Any) -> None:
        _expand(name, arrays)  # type: ignore[call-arg]

    kernel.__qualname__ = name  # a cache file of its own, so that processes cannot mix them up
    return jit_in_place(kernel)


def run(write: Callable[..., None], structure: Hashable, width: int, *arrays: Any) -> None:
    """Run the kernel that `write` describes for this structure, compiling it on first use.

    No array is converted: a kernel's results would be lost in the copy.
    """
    with _registering:
        kernel = _kernel(write, structure, width)
    kernel(*arrays)
