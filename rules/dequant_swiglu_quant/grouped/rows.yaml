# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, with groups. The number of rows that a core processes in one step. A row is never split.

when: {template: grouped}

params:
  grouped_reserved_bytes:
    value: 1024
    range: [0, 65536]
    vendor: UB_RESERVE
    doc: >-
      The UB bytes that `grouped` leaves out of its budget. A lower value fits more rows, but leaves less space for
      alignment.
  grouped_input_copies:
    value: 2
    range: [0, 8]
    vendor: db
    doc: >-
      The number of copies of x in the budget. The kernel needs one copy, so 1 allows more rows and wider rows, and 0
      overflows UB. The kernel supports at most 255 rows in a step.
  special_narrow_width:
    value: 2048
    range: [0, 1048576]
    vendor: PERFORMANCE_H_2048
    doc: The first width of x that gets a constant step size, with more rows than the budget allows. 0 disables it.
  special_wide_width:
    value: 4096
    range: [0, 1048576]
    vendor: PERFORMANCE_H_4096
    doc: The second width of x that gets a constant step size. 0 disables it, so these calls use the budget.
  special_step_elems:
    value: 16384
    range: [1, 1048576]
    vendor: PERFORMANCE_UB_FACTOR
    doc: The elements of x in one step, at the two special widths. A higher value gives fewer steps, but needs more UB.

steps:
  - doc: >-
      The budget of the tiling, in bytes per column of y. It counts one copy of the weight and quant scales (12), the
      bias (8) and the offset (4). For each row of a step, it counts x (8 per copy), temporary data (8), y (1) and, if x
      is interleaved, a mask and an index (5). Each row also needs a 32-byte block for its activation scale, and its
      output scale.
    let:
      shared_column_bytes: 12 + 8 * has_bias + 4 * is_static
      row_column_bytes: 8 * grouped_input_copies + 9 + 5 * interleaved
      row_scale_bytes: 32 * grouped_input_copies + 4
      room_bytes: platform.ub_bytes - grouped_reserved_bytes - 32
      columns_fitting: (room_bytes - row_scale_bytes) // (shared_column_bytes + row_column_bytes)
      widest_row: 2 * align_down(columns_fitting, 32)

  - {check: row_too_wide, doc: One row must fit in UB., require: {width: "<= widest_row"}}

  - let:
      shared_bytes: shared_column_bytes * out_width
      row_bytes: row_column_bytes * out_width + row_scale_bytes
      rows_fitting: trunc_div(room_bytes - shared_bytes, row_bytes)
      budgeted_rows: min(rows_fitting, rows)

  - table: grouped_step
    rows:
      - id: special-width
        doc: "`step_rows` can be larger than the row count of x."
        when: {width: [special_narrow_width, special_wide_width], has_bias: false, interleaved: false}
        then: {step_rows: special_step_elems // width, step_width: out_width, special_step: true}
      - id: by-budget
        then: {step_rows: budgeted_rows, step_width: out_width, special_step: false}

  - check: division_by_zero
    doc: The tiling divides by `step_rows`, which is 0 if x is empty or if y is much too wide.
    require: {step_rows: "!= 0"}

  - doc: The UB bytes that the kernel allocates, per row and per step. The output scales are added, in 32-byte blocks.
    let:
      kernel_row_bytes: (17 + 5 * interleaved) * out_width + 32
      kernel_shared_bytes: shared_bytes + 32
      unmended_bytes: step_rows * kernel_row_bytes + kernel_shared_bytes + align_up(4 * step_rows, 32)
