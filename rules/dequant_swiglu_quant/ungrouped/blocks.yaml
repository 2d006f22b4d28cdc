# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, without groups. The block of y that a core processes in one step, and the number of cores.

when: {template: ungrouped}

params:
  float_elem_bytes:
    value: 25
    range: [1, 256]
    doc: >-
      The UB budget in bytes per element of y, for a 16-bit x. A lower value gives larger blocks, but can overflow UB.
  int32_elem_bytes:
    value: 45
    range: [1, 256]
    doc: >-
      The UB budget in bytes per element of y, for an int32 x. A lower value gives larger blocks, but can overflow UB.
  narrow_bias_elem_bytes:
    value: 4
    range: [0, 256]
    doc: >-
      The extra bytes per element for a 16-bit bias, which is converted to float32. A lower value gives larger blocks.
  static_elem_bytes:
    value: 4
    range: [0, 256]
    doc: The extra bytes per element for the offset of static quantisation. A lower value gives larger blocks.
  max_aligned_copy:
    value: 65535
    range: [1, 16777216]
    vendor: DISCONTINE_COPY_MAX_BLOCKLEN
    doc: >-
      The maximum block width for rows that end on a 32-byte boundary. A width above 65,535 exceeds the 16-bit limit on
      the length of a copy.
  max_unaligned_copy:
    value: 16383
    range: [1, 16777216]
    doc: >-
      The maximum block width for other rows. Their copy length is in bytes, 4 per element, so the limit is 16,383. A
      lower value splits rows into more pieces.
  cache_line_bytes:
    value: 512
    range: [8, 65536]
    vendor: PACK_UINT_IN_CACHE_512B
    doc: >-
      A long row is split at multiples of this many bytes. A higher value aligns the reads to whole cache lines, but
      leaves more UB unused.
  small_call_rows:
    value: 128
    range: [0, 1048576]
    vendor: PERFORMANCE_ROW_LEN
    doc: A small call has fewer rows than this. A higher value limits more calls to `small_call_cores`.
  small_call_width:
    value: 1536
    range: [0, 1048576]
    vendor: PERFORMANCE_COL_LEN
    doc: In a small call, y is narrower than this. A higher value limits more calls to `small_call_cores`.
  small_call_cores:
    value: 12
    range: [1, 1024]
    vendor: MIN_CORE
    doc: The maximum number of cores for a small call. More cores reduce the rows per core, but take longer to start.

steps:
  - table: element_budget
    rows:
      - id: float
        when: {x.dtype: [float16, bfloat16]}
        then: {elem_budget_bytes: float_elem_bytes + static_elem_bytes * is_static}
      - id: int32-narrow-bias
        when: {x.dtype: int32, bias_dtype: [float16, bfloat16]}
        then: {elem_budget_bytes: int32_elem_bytes + narrow_bias_elem_bytes + static_elem_bytes * is_static}
      - id: int32
        when: {x.dtype: int32}
        then: {elem_budget_bytes: int32_elem_bytes + static_elem_bytes * is_static}
      - id: no-kernel
        then: {elem_budget_bytes: 1}

  - let:
      step_elems: align_down(platform.ub_bytes // elem_budget_bytes, 32)
      aligned: half_width * x_bytes % 32 == 0
      line_elems: cache_line_bytes // x_bytes

  - table: widest_block
    doc: A block must fit in UB, and in one copy instruction.
    rows:
      - {id: aligned,   when: {aligned: true}, then: {widest_block: "min(step_elems, max_aligned_copy)"}}
      - {id: unaligned, then: {widest_block: "min(step_elems, max_unaligned_copy)"}}

  - table: stacks_rows
    doc: Whether the kernel can process several rows in one step.
    hit: any
    rows:
      - {id: dynamic-float, when: {is_static: false, x.dtype: [float16, bfloat16]}}

  - table: block_width
    rows:
      - id: whole-row
        when: {half_width: "<= widest_block"}
        then: {step_width: half_width}
      - id: whole-lines
        when: {widest_block: "> line_elems"}
        then: {step_width: "align_down(widest_block, line_elems)"}
      - id: under-a-line
        then: {step_width: widest_block}

  - fit: uint32
    doc: The tiling stores `rows` in 32 bits.
    when: {stacks_rows: true}
    values: [rows]

  - table: block_height
    rows:
      - id: stacked
        doc: As many rows as fit in UB, up to the rows per core. The rounding of the rows per core wraps at 32 bits.
        accept: {division-by-zero: The vendor also divides by zero when the width of x is 0.}
        when: {stacks_rows: true}
        then: {step_rows: "min(step_elems // align_up(step_width, 32), rows, wrap32(rows + cores - 1) // cores)"}
      - id: one-row
        then: {step_rows: 1}

  - table: empty_block
    doc: If a block has 0 rows or 0 columns, both are set to 0.
    refines: [step_rows, step_width]
    rows:
      - {id: no-rows,    when: {step_rows: 0},  then: {step_width: 0}}
      - {id: no-columns, when: {step_width: 0}, then: {step_rows: 0}}

  - table: ungrouped_cores
    rows:
      - id: empty-block
        when: {step_rows: 0}
        then: {block_dim: 0}
      - id: small-call
        when: {rows: "< small_call_rows", half_width: "< small_call_width"}
        then: {block_dim: "min(rows, cores, small_call_cores)"}
      - id: all-cores
        then: {block_dim: "min(rows, cores)"}
