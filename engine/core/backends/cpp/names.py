"""Converts a pack's names to valid C++ identifiers, unchanged where possible, and its docs to safe comments."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable

from ...ir.expressions import Var
from ...ir.pack import Tensor
from ...ir.types import EnumType, Type

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class compl
    concept const consteval constexpr constinit const_cast continue co_await co_return co_yield decltype default delete
    do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
    true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
    errno linux unix i386 stdin stdout stderr std NULL EOF NAN INFINITY DOMAIN BIG_ENDIAN LITTLE_ENDIAN
"""
_RESERVED = frozenset(_KEYWORDS.split())
_MACRO = re.compile(r"TR_\w*|TILERULES_\w*|[A-Z0-9_]+_(MAX|MIN|WIDTH|C)")

# The identifiers that the preamble and the generated code declare.
_GENERATED_NAMES = """
    Call Check Job Layout List Params Plan Platform Run Shape FeatureFlags Tensor Values View i64 u32 u64
    bugfixes builtin call cann detail digest feature_flags invariants measures param params plan platform
    specialized_steps tilerules version
    build_call decide decode_float encode_float evaluate_call find_faults have_equal_lengths have_equal_outcomes
    ignoring_case make_call make_plan name read_call read_dtype read_format read_tensor read_value run_tiling write
    are_shapes_equal ceil_div ceil_div32 clear concat_shapes count_matches dim div div32 find_first_match fits
    floor_div floor_mod make_shape mark_cold_path matches_entry max min mod mod32 power_gcd product scan_shape slice
    store to_float view
"""


class NameAllocator:
    """Allocates unique identifiers within one C++ scope."""

    def __init__(self, reserved_names: Iterable[str] = ()) -> None:
        self._used_names = set(reserved_names)
        self._collision_counts: Counter[str] = Counter()
        self._names: dict[Hashable, str] = {}

    def get_name(self, preferred_name: str, key: Hashable = None) -> str:
        """Return the identifier for `key`, which defaults to `preferred_name`. Allocate it on first use."""
        key = preferred_name if key is None else key
        if key not in self._names:
            self._names[key] = self.allocate_name(preferred_name)
        return self._names[key]

    def allocate_name(self, preferred_name: str) -> str:
        """Return a new identifier, as close to `preferred_name` as C++ and the names in use allow."""
        name = base = re.sub(r"\W", "_", preferred_name, flags=re.ASCII)
        if name.endswith("_"):
            # A trailing underscore is reserved for the local variables of macros.
            name = base = f"{name}v"
        elif name in _RESERVED or _MACRO.fullmatch(name):
            name = base = f"{name}_" if name in _RESERVED else f"the_{name}"
        while name in self._used_names:
            self._collision_counts[base] += 1
            name = f"{base}_{self._collision_counts[base] + 1}"
        self._used_names.add(name)
        return name


class HeaderNames:
    """The identifiers of one header. Local variables share the `outer` scope with types, so they cannot shadow one."""

    def __init__(self) -> None:
        self.outer = NameAllocator(_GENERATED_NAMES.split())
        self.enums: dict[EnumType, str] = {}
        self._members: dict[Hashable, NameAllocator] = {}

    def get_member(self, owner: Hashable, name: str, key: Hashable = None) -> str:
        """Return the identifier of the member `name` in the struct, enum or namespace `owner`."""
        if owner not in self._members:
            self._members[owner] = NameAllocator(
                ["i64", "u32", "u64", "Tensor", "Shape", *(["op"] if owner == "Call" else [])]
            )
        return self._members[owner].get_name(name, key)

    def get_call_member(self, fact: Var | Tensor) -> str:
        """Return the member of `Call` for `fact`, which is an attribute or a tensor."""
        return self.get_member("Call", fact.name, fact)

    def get_type_name(self, value_type: Type) -> str:
        """Return the C++ type for `value_type`. An enum is registered in `enums` on first use."""
        if not isinstance(value_type, EnumType):
            return {"integer": "i64", "boolean": "bool", "float": "float", "shape": "View"}[value_type]
        if value_type not in self.enums:
            self.enums[value_type] = self.outer.get_name(value_type.name.title().replace("_", ""), value_type)
        return self.enums[value_type]

    def get_enum_value(self, enum: EnumType, value: str) -> str:
        """Return the qualified enumerator for `value`. A string that an open enum does not list maps to `other`."""
        type_name = self.get_type_name(enum)
        member = self.get_member(enum, value) if value in enum.values else self.get_other_value(enum)
        return f"{type_name}::{member}"

    def get_other_value(self, enum: EnumType) -> str:
        """Return the enumerator that represents all strings that the open `enum` does not list."""
        return self.get_member(enum, "other_text" if "other" in enum.values else "other", key=0)


def format_comment(text: str) -> str:
    """Return `text` as a one-line comment, with no line break, line continuation or trigraph."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return "// " + re.sub(r"\?+", "?", printable).replace("\\", "/").strip()
