"""Vectors of integers for Numba kernels: 64 lanes on a CPU with AVX-512, and 32 on any other.

LLVM splits each operation to fit the CPU's registers. Only `look_up` names instructions.
Nothing here checks bounds, and an index counts items from an array's start, whatever its shape.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# What Numba compiles for. Its cache keeps each set of features apart.
_TARGET = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FEATURES = _TARGET.split(",")
LANES = 64 if "+avx512bw" in _FEATURES else 32
HALF = LANES // 2
ROW_LENGTH = 8  # numbers that `add_row` adds at once
_I8, _I16, _I32, _I64, _MASK = map(ir.IntType, (8, 16, 32, 64, LANES))
_PAIRS = ir.VectorType(_I16, HALF)  # a vector of bytes, seen two at a time
_Emit = Callable[[Any, Any, Any], Any]  # from a builder and two vectors, a third


class Vector(types.Type):
    def __init__(self, dtype: types.Integer) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _lanes(ir.IntType(vector.dtype.bitwidth)))


def _lanes(item: ir.Type) -> ir.VectorType:
    return ir.VectorType(item, LANES)


def _call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _keep_loop_rolled(builder: Any) -> None:
    """LLVM would unroll short vector loops 32 times, which is slow to compile and to run. This is no code."""
    _call(builder, "llvm.sideeffect", ir.VoidType()).attributes.add("convergent")


def _pick(builder: Any, lanes: Any, first: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, mask)


def _packed(builder: Any, items: list[Any]) -> Any:
    """Numbers as one vector."""
    vector = ir.VectorType(items[0].type, len(items))(None)
    for lane, item in enumerate(items):
        vector = builder.insert_element(vector, item, _I32(lane))
    return vector


def _joined(builder: Any, parts: list[Any]) -> Any:
    """Vectors as one, end to end."""
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [_pick(builder, both, *parts[first : first + 2]) for first in range(0, len(parts), 2)]
    return parts[0]


def _spread(context: Any, builder: Any, value: Any, given: types.Type, wanted: Vector) -> Any:
    """`value` as a vector, repeating it if it is a number."""
    if isinstance(given, Vector):
        return value
    item = context.cast(builder, value, given, wanted.dtype)
    return _pick(builder, [0] * LANES, _packed(builder, [item]))


def _address(context: Any, builder: Any, kinds: Any, args: Any, item: ir.Type) -> Any:
    """A pointer to an `item` at the place that the first two arguments, an array and an index, name."""
    data = context.make_array(kinds[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], kinds[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), item.as_pointer())


def _binary(function: Any, signed: _Emit, unsigned: _Emit | None = None) -> None:
    """Define an operation on a vector and another, or a number. It may differ for unsigned lanes."""

    @type_callable(function)
    def typing(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) else None

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Integer)
    def lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit = unsigned if unsigned and not signature.return_type.dtype.signed else signed
        return emit(builder, args[0], _spread(context, builder, args[1], *signature.args[::-1]))


def _named(operation: str) -> _Emit:
    """One of LLVM's own."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return _call(builder, f"llvm.{operation}.v{LANES}i{left.type.element.width}", left.type, left, right)

    return emit


def larger(left: Any, right: Any) -> Any:
    """The maximum of each lane."""


def smaller(left: Any, right: Any) -> Any:
    """The minimum of each lane."""


def capped_sum(left: Any, right: Any) -> Any:
    """`left + right`, or else the nearest value that fits a lane."""


def capped_difference(left: Any, right: Any) -> Any:
    """`left - right`, or else the nearest value that fits a lane."""


def mean(left: Any, right: Any) -> Any:
    """Of unsigned bytes, rounded up."""


def scaled(left: Any, right: Any) -> Any:
    """`left * right >> 8` for bytes. Only `left` may be signed."""


def high_product(left: Any, right: Any) -> Any:
    """`left * right >> 16` in each 16-bit lane, without overflow."""


def _high_product(builder: Any, left: Any, right: Any) -> Any:
    wide = _lanes(_I32)
    product = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    return builder.trunc(builder.lshr(product, wide([16] * LANES)), left.type)


def _mean(builder: Any, left: Any, right: Any) -> Any:
    wide = _lanes(_I16)
    ones = wide([1] * LANES)
    total = builder.add(builder.add(builder.zext(left, wide), builder.zext(right, wide)), ones)
    return builder.trunc(builder.lshr(total, ones), left.type)


def _scaled(shift_right: _Emit) -> _Emit:
    """No CPU multiplies bytes, so the low and the high ones of each pair take turns."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        byte, low_half, high_half = (_PAIRS([number] * HALF) for number in (8, 0xFF, 0xFF00))
        values, factors = builder.bitcast(left, _PAIRS), builder.bitcast(right, _PAIRS)
        low_values = shift_right(builder, builder.shl(values, byte), byte)
        low = builder.mul(low_values, builder.and_(factors, low_half))
        high = builder.mul(shift_right(builder, values, byte), builder.lshr(factors, byte))
        return builder.bitcast(builder.or_(builder.lshr(low, byte), builder.and_(high, high_half)), left.type)

    return emit


_binary(operator.add, ir.IRBuilder.add)
_binary(operator.sub, ir.IRBuilder.sub)
_binary(operator.mul, ir.IRBuilder.mul)
_binary(operator.and_, ir.IRBuilder.and_)
_binary(operator.rshift, ir.IRBuilder.ashr, ir.IRBuilder.lshr)
_binary(larger, _named("smax"), _named("umax"))
_binary(smaller, _named("smin"), _named("umin"))
_binary(capped_sum, _named("sadd.sat"), _named("uadd.sat"))
_binary(capped_difference, _named("ssub.sat"), _named("usub.sat"))
_binary(mean, _mean)
_binary(scaled, _scaled(ir.IRBuilder.ashr), _scaled(ir.IRBuilder.lshr))
_binary(high_product, _high_product)


@intrinsic
def magnitude(typing: Any, vector: Any) -> Any:
    """The absolute value of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.abs.v{LANES}i{vector.dtype.bitwidth}"
        return _call(builder, name, args[0].type, args[0], cgutils.false_bit)

    return vector(vector), emit


@intrinsic
def quotient(typing: Any, number: Any, vector: Any) -> Any:
    """`number // vector` for positive values below 2**24, where IEEE division makes every CPU agree."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        top = _spread(context, builder, args[0], number, Vector(types.int32))
        real = _lanes(ir.FloatType())
        ratio = builder.fdiv(builder.sitofp(top, real), builder.sitofp(args[1], real))
        return builder.fptosi(ratio, args[1].type)

    return vector(number, vector), emit


@intrinsic
def convert(typing: Any, value: Any, kind: Any) -> Any:
    """A vector widened or cut to another NumPy type, or a number repeated as one."""
    result = Vector(kind.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(value, Vector):
            return _spread(context, builder, args[0], value, result)
        if result.dtype.bitwidth == value.dtype.bitwidth:
            return args[0]
        widen = builder.sext if value.dtype.signed else builder.zext
        change = builder.trunc if result.dtype.bitwidth < value.dtype.bitwidth else widen
        return change(args[0], context.get_value_type(result))

    return result(value, kind), emit


@intrinsic
def tally(typing: Any, vector: Any) -> Any:
    """Unsigned bytes in a form that can be added up 257 times, and is cheaper to make than a wider vector.

    Half of its lanes are pairs of bytes as they lie, and the other half the high byte of each pair.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = builder.bitcast(args[0], _PAIRS)
        return _joined(builder, [pairs, builder.lshr(pairs, _PAIRS([8] * HALF))])

    return Vector(types.uint16)(Vector(types.uint8)), emit


@intrinsic
def tallied(typing: Any, vector: Any) -> Any:
    """Each lane's sum, from a sum of tallies."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs, high = (_pick(builder, range(first, first + HALF), args[0]) for first in (0, HALF))
        low = builder.sub(pairs, builder.shl(high, _PAIRS([8] * HALF)))
        return _pick(builder, [lane // 2 + lane % 2 * HALF for lane in range(LANES)], low, high)

    return vector(Vector(types.uint16)), emit


@intrinsic
def peek(typing: Any, array: Any, index: Any) -> Any:
    """One item, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = builder.load(
            _address(context, builder, signature.args, args, context.get_value_type(array.dtype))
        )
        return context.cast(builder, item, array.dtype, types.int64)

    return types.int64(array, index), emit


@intrinsic
def peek_pair(typing: Any, array: Any, index: Any) -> Any:
    """Two neighbouring bytes as one number, the first in the low half."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, args, ir.IntType(16)), align=1)

    return types.uint16(array, index), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an item into the cache. It may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature.args, args, _I8)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, index), emit


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature.args, args, vector), align=1)

    return Vector(array.dtype)(array, index), emit


@intrinsic
def load_pairs(typing: Any, array: Any, index: Any) -> Any:
    """An int16 vector from an array of bytes: two neighbours in each lane, the first in the low half."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, args, _lanes(ir.IntType(16))), align=1)

    return Vector(types.int16)(array, index), emit


@intrinsic
def load_triples(typing: Any, array: Any, index: Any) -> Any:
    """Three vectors from items that lie in threes: the first of each, the second and the third."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.VectorType(context.get_value_type(array.dtype), 3 * LANES)
        items = builder.load(_address(context, builder, signature.args, args, whole), align=1)
        parts = [_pick(builder, range(first, 3 * LANES, 3), items) for first in range(3)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(Vector(array.dtype), 3)(array, index), emit


@intrinsic
def load_parts(typing: Any, array: Any, starts: Any, offset: Any) -> Any:
    """An equal share of the lanes from `offset` past each of a tuple of places."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item, count = context.get_value_type(array.dtype), len(starts)
        whole = item.width * LANES // count <= 64  # short parts travel as single numbers
        part = ir.IntType(item.width * LANES // count) if whole else ir.VectorType(item, LANES // count)
        places = (builder.add(start, args[2]) for start in cgutils.unpack_tuple(builder, args[1]))
        addresses = [_address(context, builder, (array, types.intp), (args[0], at), part) for at in places]
        parts = [builder.load(address, align=1) for address in addresses]
        return builder.bitcast(_packed(builder, parts), _lanes(item)) if whole else _joined(builder, parts)

    return Vector(array.dtype)(array, types.UniTuple(types.intp, len(starts)), types.intp), emit


@intrinsic(prefer_literal=True)
def peek_tuple(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """A constant number of items in a row."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature.args, args, items), align=1)

    return types.UniTuple(array.dtype, count.literal_value)(array, index, count), emit


@intrinsic
def gather(typing: Any, array: Any, index: Any, indices: Any) -> Any:
    """`array[index + indices]`, a lane at a time, for a table too large for `look_up`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = _address(context, builder, signature.args, args, context.get_value_type(array.dtype))
        lanes = (builder.extract_element(args[2], _I32(lane)) for lane in range(LANES))
        return _packed(builder, [builder.load(builder.gep(table, [lane])) for lane in lanes])

    return Vector(array.dtype)(array, index, indices), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature.args, args, args[2].type), align=1)
        _keep_loop_rolled(builder)

    return types.void(array, index, Vector(array.dtype)), emit


@intrinsic
def store_halves(typing: Any, array: Any, index: Any, gap: Any, vector: Any) -> Any:
    """Store the first half of the lanes at `index`, and the second half `gap` items further."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for first, at in ((0, args[1]), (HALF, builder.add(args[1], args[2]))):
            half = _pick(builder, range(first, first + HALF), args[3])
            builder.store(half, _address(context, builder, signature.args, (args[0], at), half.type), align=1)

    return types.void(array, types.intp, types.intp, Vector(array.dtype)), emit


@intrinsic
def add_row(typing: Any, target: Any, row: Any, source: Any, source_row: Any) -> Any:
    """`target[row] += source[source_row]`, for float32 arrays whose rows are ROW_LENGTH long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.VectorType(ir.FloatType(), ROW_LENGTH)
        to, of = (
            builder.gep(_address(context, builder, (array, types.intp), (data, _I64(0)), kind), [index])
            for array, data, index in ((target, *args[:2]), (source, *args[2:]))
        )
        builder.store(builder.fadd(builder.load(to, align=4), builder.load(of, align=4)), to, align=4)

    return types.void(target, types.intp, source, types.intp), emit


@intrinsic
def at_least(typing: Any, vector: Any, bound: Any) -> Any:
    """One bit for each lane that reaches `bound`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floor = _spread(context, builder, args[1], bound, vector)
        return builder.zext(builder.bitcast(builder.icmp_signed(">=", args[0], floor), _MASK), _I64)

    return types.int64(vector, bound), emit


@intrinsic
def keep(typing: Any, vector: Any, mask: Any, otherwise: Any) -> Any:
    """The lanes whose bit is set in `mask`, with a number in place of the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kept = builder.bitcast(builder.trunc(args[1], _MASK), _lanes(ir.IntType(1)))
        return builder.select(kept, args[0], _spread(context, builder, args[2], otherwise, vector))

    return vector(vector, types.int64, otherwise), emit


@intrinsic
def count_bits(typing: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


def _shuffle(context: Any, builder: Any, table: Any, indices: Any) -> Any:
    """Read a 16-byte table at the low four bits of each index, with the widest shuffle that the CPU has."""
    if "+avx512bw" in _FEATURES:
        width, name = 64, "llvm.x86.avx512.pshuf.b.512"
    elif "+avx2" in _FEATURES:
        width, name = 32, "llvm.x86.avx2.pshuf.b"
    elif "+ssse3" in _FEATURES:
        width, name = 16, "llvm.x86.ssse3.pshuf.b.128"
    else:
        indices = builder.and_(indices, indices.type([15] * LANES))
        if not context.codegen().magic_tuple()[0].startswith(("aarch64", "arm64")):
            lanes = (builder.extract_element(indices, _I32(lane)) for lane in range(LANES))
            return _packed(builder, [builder.extract_element(table, lane) for lane in lanes])
        width, name = 16, "llvm.aarch64.neon.tbl1.v16i8"
    table = _pick(builder, [lane % 16 for lane in range(width)], table)
    parts = [
        _call(builder, name, table.type, table, _pick(builder, range(first, first + width), indices))
        for first in range(0, LANES, width)
    ]
    return _joined(builder, parts)


@intrinsic(prefer_literal=True)
def look_up(typing: Any, array: Any, index: Any, size: Any, indices: Any) -> Any:
    """`array[index + indices]` for a table of a constant `size`, up to 128 bytes. May read all 128."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def pieces(width: int) -> list[Any]:
            start = _address(context, builder, signature.args, args, ir.VectorType(_I8, width))
            count = -(-size.literal_value // width)
            return [builder.load(builder.gep(start, [_I32(piece)]), align=1) for piece in range(count)]

        lanes = args[3]
        if size.literal_value > 64 and "+avx512vbmi" in _FEATURES:
            low, high = pieces(64)
            if size.literal_value <= 96:  # a shorter load crosses fewer cache lines
                high = _pick(builder, range(64), pieces(32)[2], ir.VectorType(_I8, 32)(None))
            return _call(builder, "llvm.x86.avx512.vpermi2var.qi.512", lanes.type, low, lanes, high)
        choices, bit = [_shuffle(context, builder, piece, lanes) for piece in pieces(16)], 4
        while len(choices) > 1:  # each higher bit of the index chooses between two pieces
            shifted = builder.shl(lanes, lanes.type([7 - bit] * LANES))
            odd = builder.icmp_signed("<", shifted, lanes.type(None))
            pairs = [choices[first : first + 2] for first in range(0, len(choices), 2)]
            choices, bit = [builder.select(odd, pair[-1], pair[0]) for pair in pairs], bit + 1
        return choices[0]

    return Vector(array.dtype)(array, index, size, indices), emit
