"""Lower a list of steps, each under its guard."""

from ...errors import AlreadyReportedError
from ...ir.pack import Interface, KeyLayout
from ...ir.steps import Group, Let, Step, StructLayout
from ..scalars import raise_diagnostic
from ..syntax import (
    CandidatesSyntax,
    CheckSyntax,
    EnsureSyntax,
    ErrorNode,
    FitSyntax,
    GroupSyntax,
    GuardedSyntax,
    InferSyntax,
    KeySyntax,
    LetSyntax,
    SearchSyntax,
    StageFile,
    StepSyntax,
    TableSyntax,
    TensorsSyntax,
    TilingDataSyntax,
)
from ..yaml_tree import ScalarNode
from .assignments import lower_lets
from .cells import lower_cells
from .checks import lower_check, lower_ensure, lower_fit, lower_infer, lower_tensors
from .keys import lower_key
from .scope import Scope
from .searches import CandidateSet, initialize_search, lower_candidates, lower_search
from .structs import lower_tiling_data
from .tables import initialize_any_table, lower_table


class StepLowering:
    """Lowers steps in one scope, and collects the layouts of their tiling keys in `keys`."""

    def __init__(self, scope: Scope, interface: Interface, layouts: dict[str, StructLayout]) -> None:
        self.keys: list[KeyLayout] = []
        self._scope = scope
        self._interface = interface
        self._layouts = layouts
        self._candidates: dict[str, CandidateSet] = {}
        self._tables: dict[str, ScalarNode] = {}

    def lower_steps(self, sources: list[StepSyntax], stage_name: ScalarNode) -> list[Step]:
        """Return the IR of all `sources` in order. See `lower_step`."""
        return [step for source in sources for step in self.lower_step(source, stage_name)]

    def lower_step(self, source: StepSyntax, stage_name: ScalarNode) -> list[Step]:
        """Return the IR of `source`. An error without a more precise location is reported at `stage_name`."""
        scope = self._scope
        with scope.collect_errors(stage_name, *_list_defined_names(source)):
            if isinstance(source, CandidatesSyntax):
                self._candidates[source.candidates] = lower_candidates(scope, source)
            elif isinstance(source, GuardedSyntax):
                return self._lower_guarded_step(source, stage_name)
            else:
                raise AlreadyReportedError
        return []

    def _lower_guarded_step(self, source: GuardedSyntax, stage_name: ScalarNode) -> list[Step]:
        scope = self._scope
        cells = lower_cells(scope, source.when)
        is_guard_valid = len(cells) == len(source.when)
        initializers: list[Step] = []
        if isinstance(source, SearchSyntax):
            initializers = initialize_search(scope, source, self._candidates)
        elif isinstance(source, TableSyntax) and source.hit == "any":
            initializers = initialize_any_table(scope, source)
        # Under an invalid guard the steps are still checked, but cannot conflict with those on other paths.
        guard_path = otherwise_path = scope.build_path(cells) if is_guard_valid else scope.build_unreachable_path()
        if is_guard_valid and isinstance(source, GroupSyntax) and source.otherwise:
            otherwise_path = scope.build_path(cells, negated=True)
        # Compute both cached regions now, before a nested step can refine a column of the guard.
        _ = guard_path.region, otherwise_path.region
        with scope.enter_path(guard_path):
            steps = self._lower_body(source, stage_name)
        defaults: list[Step] = []
        if isinstance(source, GroupSyntax) and source.otherwise:
            if not source.when:
                raise_diagnostic(
                    next(iter(source.otherwise)), "structure", "`otherwise` requires a `when` in the same step"
                )
            with scope.enter_path(otherwise_path):
                defaults = lower_lets(scope, source.otherwise)
        if not is_guard_valid:
            raise AlreadyReportedError
        if not cells:
            return initializers + steps
        otherwise = tuple(step for step in defaults if isinstance(step, Let))
        table_name = str(source.table) if isinstance(source, TableSyntax) else ""
        return [
            *initializers,
            Group(cells, tuple(steps), otherwise, _format_group_label(source, stage_name), table_name),
        ]

    def _lower_body(self, source: GuardedSyntax, stage_name: ScalarNode) -> list[Step]:
        scope = self._scope
        match source:
            case LetSyntax():
                return lower_lets(scope, source.let)
            case TableSyntax():
                self._register_table_name(source.table)
                with scope.mark_pending(source.table if source.hit == "any" else ""):
                    return [lower_table(scope, source)]
            case SearchSyntax():
                with scope.mark_pending(source.search):
                    return [lower_search(scope, source, self._candidates[source.candidates])]
            case CheckSyntax():
                return [lower_check(scope, source)]
            case EnsureSyntax():
                return [lower_ensure(scope, source)]
            case TensorsSyntax():
                return lower_tensors(scope, source, self._interface)
            case FitSyntax():
                return lower_fit(scope, source)
            case InferSyntax():
                return lower_infer(scope, source, self._interface)
            case TilingDataSyntax():
                return [lower_tiling_data(scope, source, self._layouts)]
            case KeySyntax():
                self._register_table_name(source.key)
                layout, steps = lower_key(scope, source)
                self.keys.append(layout)
                return steps
        assert isinstance(source, GroupSyntax)
        return self.lower_steps(source.steps, stage_name)

    def _register_table_name(self, name: ScalarNode) -> None:
        if name in self._tables:
            raise_diagnostic(
                name, "repeated", f"the name `{name}` is already used by the table at {self._tables[name].span}"
            )
        self._tables[name] = name


def _format_group_label(source: GuardedSyntax, stage_name: ScalarNode) -> str:
    match source:
        case StageFile():
            return f"stage {stage_name}"
        case TableSyntax():
            return f"table {source.table}"
        case SearchSyntax():
            return f"search {source.search}"
    return ""


def _list_defined_names(source: StepSyntax) -> list[str]:
    match source:
        case ErrorNode():
            return list(source.names)
        case LetSyntax():
            return list(source.let)
        case TableSyntax():
            return [source.table, *(name for row in source.rows for name in row.then if name not in source.refines)]
        case CandidatesSyntax():
            return [source.candidates]
        case SearchSyntax():
            return [source.search]
        case KeySyntax():
            return ["tiling_key"]
        case GroupSyntax():
            return [*source.otherwise, *(name for step in source.steps for name in _list_defined_names(step))]
    return []
