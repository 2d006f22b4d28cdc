# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Finds a repeat among the rows. Along a repeated outer axis, a *seed* of rows comes back `gain` times and so
  makes a *period*. A kernel that builds the seed once has only to copy it after that.

params:
  weak_max_gain:
    value: 2
    range: [1, 1024]
    vendor: MIN_AMP_THRESHOLD
    doc: A repeat with no more gain than this is given up for a stronger one, although that has a longer seed.
  stronger_max_cores_per_period:
    value: 8
    range: [1, 1024]
    vendor: MIN_NSRC_THRESHOLD
    doc: The stronger repeat must leave one period for this many cores. Higher trades parallel work for reuse.
  shed_cores_min_gain:
    value: 3
    range: [2, 1024]
    vendor: MIN_AMPLIFICATION_RATIO
    doc: When no seed fits a core's share of rows, a repeat with this much gain is worth running on fewer cores.
  build_min_seed_rows:
    value: 2
    range: [1, 65536]
    doc: A shorter seed is not built in the buffer, as writing it out again is no better than copying row by row.
  narrow_max_inner:
    value: 24
    range: [0, 4096]
    vendor: SMALL_INNER_DIM_THRESHOLD
    doc: Up to this many elements, moving a row of x one element at a time beats a padded copy.
  narrow_wide_type_max_inner:
    value: 64
    range: [0, 4096]
    vendor: LARGE_INNER_DIM_THRESHOLD
    doc: Up to this many elements of a wide type, where each move carries more bytes, scalar moves beat a padded copy.
  wide_type_min_bytes:
    value: 4
    range: [1, 16]
    vendor: ELEM_BYTES_FP32
    doc: From this element size a type is wide, and gets the longer limits on rows. Lower means more scalar moves.

steps:
  - table: narrow
    doc: Whether a row of x is short enough for scalar moves.
    hit: any
    rows:
      - {id: few-elements, when: {inner: "<= narrow_max_inner"}}
      - {id: wide-type,    when: {inner: "<= narrow_wide_type_max_inner", elem_bytes: ">= wide_type_min_bytes"}}

  - candidates: repeats
    doc: The repeated outer axes, innermost first. A seed must fit one queue as built, and the other as loaded.
    for: {axis: "range(rank - 2, -1, -1)"}
    let:
      gain: merged.multiples[axis]
      seed: merged.shape[axis] * prod(out_shape[axis + 1:-1])
      period: seed * gain
      periods: rows // period
      seeds: max(1, rows // seed)
      fits_buffer: >-
        seed >= build_min_seed_rows
        and seed * row <= buffer_elems
        and (seed - 1) * inner + inner_padded <= buffer_elems
    where: {gain: "> 1", seed: "> 0"}

  - let:
      start_rows_each: ceil_div(rows, start_cores)
      stronger_min_periods: start_cores // stronger_max_cores_per_period

  - search: nearest
    doc: The shortest seed that fits in one core's share of the rows.
    when: {unit: not row_copy}
    in: repeats
    where: {seed: "<= start_rows_each"}
    pick: {min: seed}

  - search: stronger
    doc: If that repeat is weak, the innermost one with more gain that still leaves enough periods.
    when: {nearest.found: true, nearest.gain: "<= weak_max_gain"}
    in: repeats
    where: {gain: "> nearest.gain", seed: "<= start_rows_each", periods: ">= stronger_min_periods"}
    pick: first

  - search: on_fewer_cores
    doc: A seed that would fit a core's share if each core had one seed.
    when: {unit: not row_copy, nearest.found: false, narrow: true, inner_padded: "<= buffer_elems"}
    in: repeats
    where: {gain: ">= shed_cores_min_gain", seed: "<= rows", seeds: "< start_cores"}
    pick: {min: seed}

  - table: repeat
    doc: With no repeat, every field of the record is 0.
    rows:
      - id: stronger
        when: {stronger.found: true}
        then: {repeat: stronger, repeat_cores: start_cores}
      - id: fewer-cores
        when: {on_fewer_cores.found: true}
        then: {repeat: on_fewer_cores, repeat_cores: repeat.seeds}
      - id: nearest-or-none
        then: {repeat: nearest, repeat_cores: start_cores}

  - doc: The kernel rounds a core's share up to end on a 32-byte block, which can leave the last cores no rows.
    let:
      row_step: 32 // gcd(row_bytes, 32)
      even_share: ceil_div(rows, repeat_cores)
      share: align_up(even_share, row_step) if even_share > row_step else even_share

  - table: row_cores
    doc: The cores that are left with rows after that.
    outputs: {trimmed: boolean}
    rows:
      - id: drop-empty-cores
        when: {unit: not row_copy, repeat_cores: "> 1", rows: "> 0", inner_padded: "<= buffer_elems"}
        then: {row_cores: "ceil_div(rows, share)", trimmed: true}
      - id: keep
        then: {row_cores: repeat_cores, trimmed: false}

  - fit: int32
    doc: The tiling rounds up in 32 bits.
    when: {trimmed: true}
    values: [row_bytes, rows + share]
