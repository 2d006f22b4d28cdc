"""Iterates over steps and expressions, and collects the names that they read and assign."""

from collections.abc import Iterable, Iterator

from .expressions import CallExpr, Expr, Lookup, Op, ParamRef, Var
from .steps import Check, Filter, Group, Let, RangeCheck, Search, Step, StoreFields, Table, conjoin_cells


def iter_nodes(*exprs: Expr) -> Iterator[Expr]:
    """Yield each node of `exprs` in pre-order. The bodies of built-in functions are not visited."""
    pending = list(reversed(exprs))
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Op | Lookup | CallExpr):
            pending += reversed(node.args)


def list_variables(exprs: Iterable[Expr]) -> list[Var]:
    """Return the distinct variables that `exprs` read, in order of first use."""
    return list(dict.fromkeys(node for node in iter_nodes(*exprs) if isinstance(node, Var)))


def list_names(exprs: Iterable[Expr]) -> list[str]:
    """Return the distinct names of the variables and params that `exprs` read, in order of first use."""
    return list(dict.fromkeys(node.name for node in iter_nodes(*exprs) if isinstance(node, Var | ParamRef)))


def collect_names(exprs: Iterable[Expr]) -> set[str]:
    """Return the names of the variables and params that `exprs` read."""
    return set(list_names(exprs))


def iter_steps(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield each of `steps` and their nested steps, in source order."""
    for step in steps:
        yield step
        match step:
            case Group():
                yield from iter_steps((*step.steps, *step.otherwise))
            case Search():
                yield from iter_steps((*step.body, *step.keep))
            case Table():
                yield from (let for row in step.rows for let in row.then)


def collect_expressions(step: Step) -> list[Expr]:
    """Return the expressions that `step` evaluates, excluding those of its nested steps."""
    match step:
        case Let() | RangeCheck():
            return [step.formula.expr]
        case Table():
            return [row.build_condition() for row in step.rows]
        case Filter():
            return [step.cell.get_condition()]
        case Search():
            return [*(bound.expr for bound in step.over), step.is_better]
        case Check():
            return [step.build_failure_condition(cell) for cell in step.cells]
        case StoreFields():
            return [formula.expr for _, formula in step.values]
        case Group():
            return [conjoin_cells(step.cells)]


def iter_expressions(steps: Iterable[Step]) -> Iterator[Expr]:
    """Yield the expressions of `steps` and of their nested steps."""
    return (expr for step in iter_steps(steps) for expr in collect_expressions(step))


def iter_lets(steps: Iterable[Step]) -> Iterator[Let]:
    """Yield each assignment in `steps`, including the outputs of table rows."""
    return (step for step in iter_steps(steps) if isinstance(step, Let))


def collect_tables(steps: Iterable[Step]) -> dict[str, Table]:
    """Return the tables in `steps` by name."""
    return {step.name: step for step in iter_steps(steps) if isinstance(step, Table)}


def get_targets(step: Step) -> tuple[Var, ...]:
    """Return the variables that an assignment, a table or a search assigns. Other steps have no targets."""
    match step:
        case Let():
            return step.targets
        case Table():
            return step.outputs
        case Search():
            return step.results
    return ()


def collect_read_names(steps: Iterable[Step]) -> set[str]:
    """Return the names of the variables, but not the params, that `steps` and their nested steps read."""
    names: set[str] = set()
    for step in steps:
        names |= step.reads if isinstance(step, Table) else _collect_variable_names(collect_expressions(step))
        match step:
            case Group():
                names |= collect_read_names((*step.steps, *step.otherwise))
            case Search():
                names |= collect_read_names((*step.body, *step.keep))
    return names


def collect_table_reads(table: Table) -> set[str]:
    """Return the names of the variables that the cells and outputs of `table` read. `Table.reads` caches the result."""
    return _collect_variable_names(table.terms) | collect_read_names(let for row in table.rows for let in row.then)


def _collect_variable_names(exprs: Iterable[Expr]) -> set[str]:
    return {node.name for node in iter_nodes(*exprs) if isinstance(node, Var)}
