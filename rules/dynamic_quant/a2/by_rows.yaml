# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, all other calls. Whole rows stay in the UB if they fit, with double buffering if possible.

when: {scheme: a2_by_rows}

params:
  a2_elem_bytes:
    value: 11
    range: [1, 256]
    doc: The budget in bytes per element of a whole row. Lower keeps longer rows whole.
  a2_smooth_bytes:
    value: 6
    range: [0, 64]
    doc: The extra bytes per element with smooth scales. Lower keeps longer rows whole, and can cause an overrun.
  a2_double_buffer_bytes:
    value: 2
    range: [0, 64]
    doc: The extra bytes per element for a second input buffer. Lower overlaps loads and compute for longer rows.
  a2_piece_elem_bytes:
    value: 19
    range: [1, 256]
    doc: The budget in bytes per element of a piece. Lower gives longer pieces.

steps:
  - doc: The budget for a whole row, single and double buffered. The group index uses 4 bytes per expert.
    let:
      padded_experts: align_up(experts, 8)
      a2_budget_bytes: a2_elem_bytes + a2_smooth_bytes * smooth
      single_bytes:
        bugfix: row_bytes_wrap
        fixed: align_up(row, row_unit) * a2_budget_bytes + 4 * padded_experts
        vendor: wrap32(padded_row32 * a2_budget_bytes + 4 * padded_experts)
      double_bytes: wrap32(padded_row32 * (a2_budget_bytes + a2_double_buffer_bytes))
      rows_fitting: usable_bytes // single_bytes
      budgeted_rows: max(1, min(rows_fitting, max_rows_per_step))

  - table: a2_pieces
    accept: {division-by-zero: The vendor also divides by zero when a UB of a few KiB has no space for a piece.}
    rows:
      - id: row-fits
        when: {rows_fitting: "> 0"}
        then: {piece: 0, full_pieces: 0, tail_piece: 0}
      - id: row-too-long
        then:
          piece: align_down(usable_bytes // a2_piece_elem_bytes, piece_unit)
          full_pieces: row // piece
          tail_piece: row - full_pieces * piece

  - table: a2_template
    rows:
      - id: moe-large
        when: {full_pieces: "> 0", experts: "> 0"}
        then: {template: a2_moe_large_shape, step_rows: 1}
      - id: large
        when: {full_pieces: "> 0"}
        then: {template: a2_large_shape, step_rows: 1}
      - id: moe
        when: {experts: "> 0"}
        then: {template: a2_moe, step_rows: budgeted_rows}
      - id: fits-twice
        when: {double_bytes: "< usable_bytes"}
        then: {template: a2_double_buffer, step_rows: budgeted_rows}
      - id: fits-once
        then: {template: a2_single_buffer, step_rows: 1}

  - tiling_data: DynamicQuantTilingData
    fields:
      coreNum: block_dim
      rowLen: row
      headCoreNum: head_cores
      rowPerHeadCore: head_rows
      rowPerTailCore: tail_rows
      multiRowNumHeadCore: min(step_rows, head_rows)
      multiRowNumTailCore: min(step_rows, tail_rows)
      innerLoopEle: piece
      innerLoopTimes: full_pieces
      innerLoopTail: tail_piece
      groupNum: experts
      alignGroupNum: padded_experts
      hasSmooth: smooth
      ubSize: platform.ub_bytes
