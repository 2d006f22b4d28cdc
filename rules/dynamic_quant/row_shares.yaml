# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Distributes whole rows to the cores. The first `head_cores` cores get one row more than the others.

when: {scheme: [by_rows, a2_by_rows]}

params:
  max_rows_per_step:
    value: 255
    range: [1, 4095]
    vendor: COMPARE_INT
    doc: The maximum rows per step. A vector instruction has at most 255 repeats. Lower gives more steps.
  piece_unit:
    value: 128
    range: [16, 4096]
    vendor: FLOAT_NUM_ONE_RPT
    doc: >-
      The length of a piece of a long row is a multiple of this. The kernels need a multiple of 16. Higher fills vectors
      better, and leaves more UB unused.
  row_unit:
    value: 16
    range: [16, 1024]
    doc: The budget rounds a row up to a multiple of this; 16 elements are a block. Higher gives fewer rows per step.

steps:
  - table: row_cores
    doc: With fewer rows than cores, arch 3510 counts the busy cores as head cores, and arch 2201 as tail cores.
    rows:
      - {id: arch35, when: {scheme: by_rows}, then: {block_dim: "max(1, min(rows, cores))", dealt_to: cores}}
      - {id: a2,     then: {block_dim: "max(1, min(rows, cores))", dealt_to: block_dim}}

  - let:
      head_cores: rows % dealt_to
      tail_rows: rows // dealt_to
      rounded_up_rows: wrap32(rows + dealt_to - 1) // dealt_to
      head_rows:
        bugfix: head_rows_wrap
        fixed: tail_rows + 1 if head_cores > 0 else rounded_up_rows
        vendor: rounded_up_rows
      padded_row32: wrap32(align_up(row, row_unit))
