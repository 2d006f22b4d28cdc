"""The fixed C++ of every header: shape types, macros, and arithmetic with Python's semantics."""

from ...limits import MAX_CANDIDATES, MAX_RANK

TYPES = f"""\
using i64 = std::int64_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

// A view of up to {MAX_RANK} integers. It does not own the data.
struct Shape {{
  const i64* dims = nullptr;
  i64 rank = 0;
}};
"""

FUNCTIONS = """\
// Marks a rejection as unlikely, so the compiler still optimizes the code after many checks as hot.
__attribute__((cold, noinline)) inline void mark_cold_path() { __asm__ volatile(""); }

// A shape inside a function. `bits` contains every set bit of every entry, so most range checks need no loop.
struct View {
  const i64* dims;
  i64 rank;
  u64 bits;
  operator Shape() const { return {dims, rank}; }
};

struct List {
  i64* dims;
  i64 rank;
  u64 bits;
  operator View() const { return {dims, rank, bits}; }
  TR_INLINE void set(i64 index, i64 entry) {
    // Prevents conversion of a short loop to a memcpy call, whose overhead exceeds the cost of the loop.
    __asm__("" : "+r"(entry));
    dims[index] = entry;
    bits |= u64(entry);
  }
};

template <class T> TR_INLINE T min(T a, T b) { return a <= b ? a : b; }
template <class T> TR_INLINE T max(T a, T b) { return a >= b ? a : b; }
TR_INLINE i64 min(i64 a, i64 b) { return min<i64>(a, b); }
TR_INLINE i64 max(i64 a, i64 b) { return max<i64>(a, b); }

// These require non-negative operands. The `32` variants also require operands that fit 32 bits.
TR_INLINE i64 div(i64 a, i64 b) { return i64(u64(a) / u64(b)); }
TR_INLINE i64 mod(i64 a, i64 b) { return i64(u64(a) % u64(b)); }
TR_INLINE i64 ceil_div(i64 a, i64 b) { return i64((u64(a) + u64(b) - 1) / u64(b)); }
TR_INLINE i64 div32(i64 a, i64 b) { return u32(a) / u32(b); }
TR_INLINE i64 mod32(i64 a, i64 b) { return u32(a) % u32(b); }
TR_INLINE i64 ceil_div32(i64 a, i64 b) { return u32(a + b - 1) / u32(b); }
TR_INLINE i64 power_gcd(i64 a, i64 power_of_two) { return i64(1) << __builtin_ctzll(u64(a | power_of_two)); }

TR_INLINE i64 floor_div(i64 a, i64 b) {
  return __builtin_expect((a | b) >= 0, 1) ? div(a, b) : a / b - (a % b != 0 && (a ^ b) < 0);
}
TR_INLINE i64 floor_mod(i64 a, i64 b) {
  return __builtin_expect((a | b) >= 0, 1) ? mod(a, b) : b == -1 ? 0 : a % b + (a % b != 0 && (a ^ b) < 0 ? b : 0);
}

TR_INLINE float to_float(i64 a) { return float(double(a)); }
// `volatile` prevents a fused multiply-add, which would round differently.
TR_INLINE float product(float a, float b) { volatile float p = a * b; return p; }

TR_INLINE View view(Shape s) { return {s.dims, s.rank, ~u64(0)}; }

TR_INLINE View scan_shape(Shape s) {
  u64 bits = 0;
  for (i64 i = 0; i < s.rank; ++i) bits |= u64(s.dims[i]);
  return {s.dims, s.rank, bits};
}

template <class... Entries> TR_INLINE View make_shape(i64* buffer, Entries... entries) {
  i64 rank = 0;
  ((buffer[rank++] = entries), ...);
  return {buffer, rank, (u64(entries) | ...)};
}

TR_INLINE View concat_shapes(i64* buffer, View a, View b) {
  List result{buffer, 0, 0};
  for (i64 i = 0; i < a.rank; ++i) result.set(result.rank++, a.dims[i]);
  for (i64 i = 0; i < b.rank; ++i) result.set(result.rank++, b.dims[i]);
  return result;
}

TR_INLINE View slice(View s, i64 start, i64 stop) {
  start = start < 0 ? max(start + s.rank, 0) : min(start, s.rank);
  stop = stop < 0 ? max(stop + s.rank, 0) : min(stop, s.rank);
  return {s.dims + start, max(stop - start, 0), s.bits};
}

TR_INLINE i64 dim(View s, i64 axis, i64 default_value) {
  axis += axis < 0 ? s.rank : 0;
  return u64(axis) < u64(s.rank) ? s.dims[axis] : default_value;
}

TR_INLINE bool are_shapes_equal(View a, View b) {
  if (a.rank != b.rank) return false;
  for (i64 i = 0; i < a.rank; ++i) if (a.dims[i] != b.dims[i]) return false;
  return true;
}

// Requires that `low` <= 0 and that `high` + 1 is a power of two.
TR_INLINE bool fits(View s, i64 low, i64 high) {
  if (__builtin_expect(s.bits <= u64(high), 1)) return true;
  for (i64 i = 0; i < s.rank; ++i) if (s.dims[i] < low || s.dims[i] > high) return false;
  return true;
}

// A long table is an array. Each entry has the minimum and the maximum of each column, then the outputs.
template <int columns> TR_INLINE bool matches_entry(const i64* entry, const i64 (&values)[columns]) {
  bool inside = true;
  TR_UNROLL
  for (int c = 0; c < columns; ++c)
    inside &= u64(values[c]) - u64(entry[2 * c]) <= u64(entry[2 * c + 1]) - u64(entry[2 * c]);
  return inside;
}
template <class Table, int columns>
inline const i64* find_first_match(const Table& table, const i64 (&values)[columns]) {
  for (const auto& entry : table) if (matches_entry(entry, values)) return entry;
  return nullptr;
}
template <class Table, int columns> inline i64 count_matches(const Table& table, const i64 (&values)[columns]) {
  i64 count = 0;
  for (const auto& entry : table) count += matches_entry(entry, values);
  return count;
}

// Clears in chunks, because one long memset compiles to an instruction with a high startup cost.
template <std::size_t from = 0, class T> TR_INLINE void clear(T& data) {
  constexpr std::size_t chunk = sizeof data - from > 64 && sizeof data <= 1024 ? 64 : sizeof data - from;
  __builtin_memset(reinterpret_cast<char*>(&data) + from, 0, chunk);
  if constexpr (from + chunk < sizeof data) clear<from + chunk>(data);
}

template <class T> TR_INLINE std::uint8_t store(T* array, View s) {
  for (i64 i = 0; i < s.rank; ++i) array[i] = T(s.dims[i]);
  return std::uint8_t(s.rank);
}
"""

STRING_COMPARISON = (
    "const auto equals = [](const char* a, const char* b, int fold) {",
    "  const auto lower = [fold](char c) { return c >= 'A' && c <= 'Z' ? c + fold : c; };",
    "  while (*b && lower(*a) == lower(*b)) ++a, ++b;",
    "  return !*a && !*b;",
    "};",
)

FLAGS = """\
struct FeatureFlags {
  u64 enabled;
  u64 read_mask = 0;
  bool planned = false;
  bool read(int bit) { return read_mask |= u64(1) << bit, enabled >> bit & 1; }
  bool has_fault(int bit) const { return (read_mask & ~enabled) >> bit & 1; }
};
"""

# A failed operation returns from the enclosing function. Without exceptions, this requires statement expressions.
_MACROS = frozendict(
    {
        "TR_INLINE": "inline __attribute__((always_inline))",
        "TR_REJECT_IF(failed, check)": "if (failed) return mark_cold_path(), Check::check",
        "TR_WITH(name, value, ...)": "__extension__({ const auto name = (value); (__VA_ARGS__); })",
        "TR_CHECKED(op, a, b)": "__extension__({ i64 r_; "
        "TR_REJECT_IF(__builtin_##op##_overflow(i64(a), i64(b), &r_), past_int64); r_; })",
        "TR_ADD(a, b)": "TR_CHECKED(add, a, b)",
        "TR_SUB(a, b)": "TR_CHECKED(sub, a, b)",
        "TR_MUL(a, b)": "TR_CHECKED(mul, a, b)",
        "TR_NONZERO(a)": "__extension__({ auto d_ = (a); TR_REJECT_IF(d_ == 0, division_by_zero); d_; })",
        "TR_NUMBER(a)": "__extension__({ float f_ = (a); TR_REJECT_IF(f_ != f_, not_a_number); f_; })",
        "TR_DIV(a, b)": "__extension__({ i64 a_ = (a), b_ = (b); "
        "TR_REJECT_IF(b_ == -1 && a_ == INT64_MIN, past_int64); floor_div(a_, b_); })",
        "TR_UDIV(a, b)": "__extension__({ u64 a_ = u64(a), q_ = a_ / u64(b); "
        "TR_REJECT_IF(q_ >> 63, past_int64); (i64(q_)); })",
        "TR_INDEX(rank, index)": "__extension__({ i64 p_ = (index); p_ += p_ < 0 ? rank : 0; "
        "TR_REJECT_IF(u64(p_) >= u64(rank), index_out_of_range); p_; })",
        "TR_AT(shape, index)": "__extension__({ const View s_ = (shape); const i64 i_ = (index); "
        "s_.dims[TR_INDEX(s_.rank, i_)]; })",
        "TR_FORWARD(shape, index)": "__extension__({ const View s_ = (shape); const i64 i_ = (index); "
        "TR_REJECT_IF(i_ >= s_.rank, index_out_of_range); s_.dims[i_]; })",
        "TR_CONCAT(buffer, a, b)": "__extension__({ const View x_ = (a), y_ = (b); "
        f"TR_REJECT_IF(x_.rank + y_.rank > {MAX_RANK}, overflow); concat_shapes(buffer, x_, y_); }})",
        "TR_CODE(codes, value)": "__extension__({ const u32 e_ = u32(value); "
        "TR_REJECT_IF(e_ >= sizeof(codes) / sizeof(*codes) || codes[e_] < 0, no_key); codes[e_]; })",
        "TR_COUNT(start, stop, step)": "__extension__({ const i64 by_ = TR_NONZERO(i64(step)), "
        "span_ = by_ > 0 ? TR_SUB(stop, start) : TR_SUB(start, stop); "
        "const i64 n_ = span_ > 0 ? i64((u64(span_) - 1) / (by_ > 0 ? u64(by_) : -u64(by_))) + 1 : 0; "
        f"TR_REJECT_IF(n_ > {MAX_CANDIDATES}, too_many_candidates); n_; }})",
        "TR_CALL(Result, function, ...)": "__extension__({ Result v_{}; "
        "const Check c_ = builtin::function(v_, __VA_ARGS__); if (c_ != Check::ok) return mark_cold_path(), c_; v_; })",
    }
)

_COMPILER_HINTS = """\
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && (__GNUC__ >= 9 || __clang_major__ >= 13)
#define TR_SPECIALIZED __attribute__((always_inline))
#define TR_UNROLL _Pragma("GCC unroll 16")
#else
#define TR_SPECIALIZED
#define TR_UNROLL
#endif
// `tilerules check` reports cells that can never match, so the compiler warning is disabled.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wtautological-overlap-compare"
#endif
"""

DEFINE = "".join(f"#define {name} {body}\n" for name, body in _MACROS.items()) + _COMPILER_HINTS
UNDEFINE = "".join(f"#undef {name.partition('(')[0]}\n" for name in (*_MACROS, "TR_SPECIALIZED", "TR_UNROLL"))
UNDEFINE += "#ifdef __clang__\n#pragma clang diagnostic pop\n#endif\n"

# The checks of the macros and of the input validation. Their codes follow that of `ok`.
BUILT_IN_CHECKS = (
    "past_int64",
    "invalid_call",
    "overflow",
    "array_overrun",
    "division_by_zero",
    "index_out_of_range",
    "not_a_number",
    "no_key",
    "too_many_candidates",
    "overlap",
)
