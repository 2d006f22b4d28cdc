# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: >-
  Arch 3510, when the halved axis is not the last. x is split into `slabs` at that axis. In each slab, the first
  `slab_rows` rows are paired with the other rows. Each core processes a block of slabs and rows, in steps.

when: {template: not_last_axis}

params:
  slab_reserved_bytes:
    value: 1024
    range: [0, 65536]
    vendor: UB_REVERSE
    doc: The UB bytes that `not_last_axis` leaves out of its budget. A lower value fits more rows, but can overflow UB.

steps:
  - doc: The slabs are distributed among the cores first. If cores remain, the rows of each slab are distributed too.
    let:
      slabs: prod(x.shape[:axis])
      slab_rows: prod(x.shape[axis:-1]) // 2
      block_slabs: ceil_div(slabs, cores)
      slab_blocks: ceil_div(slabs, block_slabs)
      block_rows: ceil_div(slab_rows, cores // slab_blocks)
      row_blocks: ceil_div(slab_rows, block_rows)
      block_dim: slab_blocks * row_blocks

  - doc: >-
      Each row of y needs two copies of its two rows of x, of their scales and of itself. It also needs one float32 copy
      and its output scale. The budget also counts the bias for each row, although UB holds only one copy of it.
    let:
      padded_width: align_up(width, 8)
      in_bytes: 4 * align_up(width * x_bytes, 32)
      out_bytes: 2 * align_up(width, 32)
      row_bytes: in_bytes + out_bytes + 160 + 4 * padded_width
      room_bytes: platform.ub_bytes - slab_reserved_bytes - 8 * padded_width
      rows_fitting: trunc_div(room_bytes, row_bytes + bias_bytes * padded_width)

  - {check: row_too_wide, doc: One row must fit in UB., require: {rows_fitting: ">= 1"}}

  - table: slab_step
    rows:
      - id: several-slabs
        when: {rows_fitting: "> block_rows"}
        then: {step_rows: block_rows, step_slabs: "min(rows_fitting // block_rows, block_slabs)"}
      - id: within-a-slab
        then: {step_rows: rows_fitting, step_slabs: 1}

  - let:
      step_width: width
      tail_slabs: last_piece(slabs, block_slabs)
      tail_rows: last_piece(slab_rows, block_rows)
