# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 3510, per token and per tensor. Whole rows stay in the UB if they fit, with double buffering if possible.

when: {scheme: by_rows}

params:
  elem_budget_bytes:
    value: 7
    range: [1, 256]
    vendor: REQUIRED_BYTES_SIZE
    doc: The budget in bytes per element of a whole row, with one scale per element. Lower keeps longer rows whole.
  offset_budget_bytes:
    value: 4
    range: [0, 64]
    vendor: OFFSET_BYTES_SIZE
    doc: The extra bytes per element for an offset, also in symmetric calls. Lower keeps longer rows whole.
  smooth_budget_bytes:
    value: 2
    range: [0, 64]
    vendor: SMOOTH_BYTES_SIZE
    doc: The extra bytes per element with smooth scales. Lower keeps longer rows whole.
  double_elem_budget_bytes:
    value: 14
    range: [1, 256]
    vendor: DB_REQUIRED_BYTES_SIZE
    doc: The budget in bytes per element, double buffered. Lower overlaps loads and compute for longer rows.
  double_offset_budget_bytes:
    value: 8
    range: [0, 64]
    vendor: DB_OFFSET_BYTES_SIZE
    doc: The extra bytes per element for an offset, double buffered. Lower gives more rows per step.
  double_smooth_budget_bytes:
    value: 4
    range: [0, 64]
    vendor: DB_SMOOTH_BYTES_SIZE
    doc: The extra bytes per element with smooth scales, double buffered. Lower gives more rows per step.
  piece_elem_bytes:
    value: 8
    range: [1, 256]
    doc: >-
      The budget in bytes per element of a piece, double buffered. Lower gives longer pieces. The kernels support pieces
      of at most 32,767 elements.
  piece_smooth_bytes:
    value: 4
    range: [0, 64]
    doc: The extra bytes per element of a piece with smooth scales. Lower gives longer pieces.
  piece_reserved_bytes:
    value: 1024
    range: [0, 65536]
    vendor: RESERVED_LENGTH
    doc: The extra UB bytes reserved for the scale queue when rows are read in pieces. Lower gives longer pieces.

steps:
  - doc: The budgets for an element and for a whole row, single and double buffered.
    let:
      single_elem_bytes: elem_budget_bytes + offset_budget_bytes + smooth_budget_bytes * smooth
      double_elem_bytes: double_elem_budget_bytes + double_offset_budget_bytes + double_smooth_budget_bytes * smooth
      piece_budget_bytes: piece_elem_bytes + piece_smooth_bytes * smooth
      single_bytes: padded_row32 * single_elem_bytes
      double_bytes: padded_row32 * double_elem_bytes

  - table: buffering
    rows:
      - id: row-too-long
        when: {single_bytes: "> usable_bytes"}
        then:
          whole_rows: false
          double_buffer: true
          rows_fitting: 1
          piece: align_down((usable_bytes - piece_reserved_bytes) // piece_budget_bytes, piece_unit)
      - id: fits-once
        when: {double_bytes: "> usable_bytes"}
        then: {whole_rows: true, double_buffer: false, rows_fitting: usable_bytes // single_bytes, piece: 0}
      - id: fits-twice
        accept: {division-by-zero: The vendor also divides by zero when a row of almost 2**32 elements wraps to 0.}
        then: {whole_rows: true, double_buffer: true, rows_fitting: usable_bytes // double_bytes, piece: 0}

  - table: row_template
    hit: unique
    rows:
      - id: token
        when: {per_tensor: false, has_groups: false, whole_rows: true}
        then: {template: per_token_full_load}
      - id: token-large
        when: {per_tensor: false, has_groups: false, whole_rows: false}
        then: {template: per_token_large_shape}
      - id: moe
        when: {per_tensor: false, has_groups: true, whole_rows: true}
        then: {template: moe_full_load}
      - id: moe-large
        when: {per_tensor: false, has_groups: true, whole_rows: false}
        then: {template: moe_large_shape}
      - id: tensor
        when: {per_tensor: true, has_groups: false, whole_rows: true}
        then: {template: per_tensor_full_load}
      - id: tensor-large
        when: {per_tensor: true, has_groups: false, whole_rows: false}
        then: {template: per_tensor_large_shape}
      - id: moe-tensor
        when: {per_tensor: true, has_groups: true, whole_rows: true}
        then: {template: moe_per_tensor_full_load}
      - id: moe-tensor-large
        when: {per_tensor: true, has_groups: true, whole_rows: false}
        then: {template: moe_per_tensor_large_shape}

  - doc: Cores that share one scale must start together. Each has a slot in the workspace for its partial result.
    let:
      schedule_mode: int(per_tensor)
      exchanged_floats: block_dim
      step_rows: min(rows_fitting, max_rows_per_step)

  - tiling_data: DynamicQuantTilingDataArch35
    accept: {division-by-zero: The vendor also divides by zero when a UB of about 3 KiB has no space for a piece.}
    fields:
      coreNum: block_dim
      rowLen: row
      headCoreNum: head_cores
      rowPerHeadCore: head_rows
      rowPerTailCore: tail_rows
      multiRowNumHeadCore: min(step_rows, head_rows)
      multiRowNumTailCore: min(step_rows, tail_rows)
      innerLoopEle: piece
      innerLoopTimes: 0 if whole_rows else row // piece
      innerLoopTail: 0 if whole_rows else row % piece
      groupNum: experts
      hasSmooth: smooth
      dstTypeMax: dst_max
