# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 3510, long rows. The rows are distributed among the cores, and read in the longest pieces that fit in UB.

when: {template: not_full_load}

params:
  piece_reserved_bytes:
    value: 1024
    range: [0, 65536]
    vendor: UB_REVERSE
    doc: >-
      The UB bytes that `not_full_load` leaves out of its budget. A lower value gives longer pieces, but can overflow
      UB.
  piece_unit_bytes:
    value: 32
    range: [1, 4096]
    doc: >-
      The size of a piece of y is a multiple of this many bytes. A higher value writes larger blocks, but leaves more UB
      unused.

steps:
  - doc: >-
      Every input is double buffered. Every call needs 18 bytes per element for y, the quant scale and temporary data.
    let:
      elem_budget_bytes: 18 + 4 * x_bytes + 16 * weight_scale.given + 4 * bias_bytes + 8 * quant_offset.given
      piece_unit: piece_unit_bytes * 8 // bits(y.dtype)
      room_bytes: max(platform.ub_bytes - piece_reserved_bytes - 32, 0)
      longest_piece: align_down(room_bytes // elem_budget_bytes, piece_unit)

  - table: piece
    rows:
      - {id: whole-row, when: {out_width: "< longest_piece"}, then: {step_width: "align_up(out_width, piece_unit)"}}
      - {id: longest,   then: {step_width: longest_piece}}

  - accept: {division-by-zero: No piece fits in a UB of a few KiB. Every listed SoC has a larger UB.}
    let:
      step_rows: 1
      pieces: ceil_div(out_width, step_width)
      tail_width: last_piece(out_width, step_width)
      block_dim: min(rows, cores)
