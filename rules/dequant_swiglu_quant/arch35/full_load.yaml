# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 3510, whole rows. A step has as many rows as fit in UB, and the plan starts one core for each step.

when: {template: full_load}

params:
  full_load_reserved_bytes:
    value: 1024
    range: [0, 65536]
    vendor: UB_REVERSE
    doc: The UB bytes that `full_load` leaves out of its budget. A lower value fits more rows, but can overflow UB.

steps:
  - doc: Each half of a row is padded to whole 32-byte blocks, and an interleaved row to 128 elements.
    let:
      padded_width: align_up(out_width, 8)
      interleave_padding: align_up(width, 128) - width if interleaved else 0

  - doc: Each row needs two copies of x, of y and of its activation scale, and one float32 copy.
    let:
      in_bytes: 4 * align_up(out_width * x_bytes, 32)
      out_bytes: 2 * align_up(out_width, 32)
      row_bytes: in_bytes + out_bytes + 64 + 4 * padded_width

  - doc: >-
      UB holds one copy of the weight scale, the quant scale, the offset, the bias and the padding. But the budget
      counts the last three for each row, and counts only half of the bias. The output scale of a row needs 32 bytes.
    let:
      operand_bytes: (bias_bytes + 4 * quant_offset.given) * padded_width
      padding_bytes: interleave_padding * (x_bytes + 4 + bias_bytes)
      room_bytes: platform.ub_bytes - full_load_reserved_bytes - 12 * padded_width
      rows_fitting: trunc_div(room_bytes, row_bytes + 32 + (operand_bytes + padding_bytes))

  - {check: row_too_wide, doc: One row must fit in UB., require: {rows_fitting: ">= 1"}}

  - let:
      step_rows: min(rows_fitting, rows)
      step_width: out_width

  - table: full_load_cores
    rows:
      - {id: whole-groups,  when: {whole_groups: true}, then: {block_dim: "min(rows, cores)"}}
      - {id: a-core-a-step, then: {block_dim: "min(ceil_div(rows, step_rows), cores)"}}
