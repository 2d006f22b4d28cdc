"""Finds the expressions whose bit width can grow without bound, as in repeated squaring. Only they need a check."""

from collections.abc import Iterable

from ..ir.builtins import get_properties
from ..ir.expressions import CallExpr, Expr, Lookup, Op, Opcode, Var
from ..ir.steps import Group, Let, RangeCheck, Search, Step, Table
from ..ir.traversal import collect_expressions
from ..limits import MAX_INTEGER_BITS

# Arithmetic is still fast up to this width.
_MAX_UNCHECKED_BITS = 16 * MAX_INTEGER_BITS
_WORD_BITS = 64


def find_unbounded_expressions(steps: Iterable[Step]) -> set[Expr]:
    """Return the expressions in `steps` whose bit width must be checked at run time."""
    analysis = _BitWidthAnalysis()
    analysis.visit_steps(steps)
    return analysis.unbounded_exprs


class _BitWidthAnalysis:
    """Tracks an upper bound on the bit width of each variable."""

    def __init__(self) -> None:
        self.unbounded_exprs: set[Expr] = set()
        self._bits_by_name: dict[str, int] = {}

    def visit_steps(self, steps: Iterable[Step], *, is_unconditional: bool = True) -> None:
        """Update the bounds for `steps`. A range check lowers a bound only if the steps always run."""
        for step in steps:
            bits = max(map(self._compute_max_bits, collect_expressions(step)), default=0)
            match step:
                case Let():
                    self._bits_by_name |= {
                        var.name: max(bits, self._bits_by_name.get(var.name, 0)) for var in step.targets
                    }
                case RangeCheck() if is_unconditional and isinstance(step.formula.expr, Var):
                    self._bits_by_name[step.formula.expr.name] = _WORD_BITS
                case Table():
                    self.visit_steps(let for row in step.rows for let in row.then)
                case Search():
                    self._bits_by_name[step.index.name] = bits
                    self.visit_steps((*step.body, *step.keep), is_unconditional=False)
                case Group():
                    self.visit_steps((*step.steps, *step.otherwise), is_unconditional=False)

    def _compute_max_bits(self, expr: Expr) -> int:
        if isinstance(expr, Var):
            return self._bits_by_name.get(expr.name, _WORD_BITS)
        if not isinstance(expr, Op | CallExpr | Lookup):
            return _WORD_BITS
        operand_bits = [self._compute_max_bits(arg) for arg in expr.args]
        if expr.type not in ("integer", "shape") or isinstance(expr, Lookup) or not operand_bits:
            return _WORD_BITS
        if isinstance(expr, CallExpr):
            factor = get_properties(expr.builtin).bit_width_factor
            bits = _MAX_UNCHECKED_BITS + 1 if factor is None else max(max(operand_bits) + 1, max(operand_bits) * factor)
        elif expr.op == Opcode.MULTIPLY:
            bits = sum(operand_bits)
        elif expr.op == Opcode.LENGTH:
            bits = _WORD_BITS
        else:
            bits = max(operand_bits) + 1
        if bits > _MAX_UNCHECKED_BITS:
            self.unbounded_exprs.add(expr)
            return MAX_INTEGER_BITS
        return bits
