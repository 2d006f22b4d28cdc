# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, without groups. Selects the kernel, and computes the UB bytes that it allocates.

when: {template: ungrouped}

params:
  pipelined_max_width:
    value: 1536
    range: [0, 1048576]
    vendor: PERFORMANCE_COL_LEN
    doc: >-
      The maximum width of y for the pipelined kernel, which holds two rows. With a higher value, more calls overlap
      loading and computing, but they need more UB.

steps:
  - doc: Each column of y has two bias values. A 16-bit bias is stored twice, in its own dtype and as float32.
    let:
      single_scale: quant_scale.given and quant_scale.size == 1
      column_scales: quant_scale.given and not single_scale
      bias_column_bytes: 12 if bias_bytes == 2 else 2 * bias_bytes

  - table: pipelined
    doc: Whether the call gets the kernel that loads the next row while it computes the current row.
    hit: any
    rows:
      - id: short-plain-rows
        when:
          is_static: false
          has_activation_scale: true
          has_bias: false
          single_scale: false
          aligned: true
          step_rows: 1
          step_width: half_width
          half_width: "<= pipelined_max_width"

  - table: ungrouped_buffers
    doc: The bytes per column of a block, and the number of lists that need 4 bytes per row.
    rows:
      - id: no-kernel
        when: {x.dtype: "not [int32, float16, bfloat16]"}
        then: {column_bytes: 0, row_lists: 0}
      - id: static-float
        when: {is_static: true, dequantises: false}
        then: {column_bytes: 17 + 8 * column_scales, row_lists: 0}
      - id: static-int32
        when: {is_static: true}
        then: {column_bytes: 29 + bias_column_bytes + 8 * column_scales, row_lists: int(has_activation_scale)}
      - id: dynamic-float
        when: {dequantises: false}
        then: {column_bytes: 17 * step_rows + 4 * column_scales, row_lists: 1}
      - id: pipelined
        when: {pipelined: true}
        then: {column_bytes: 42, row_lists: 1}
      - id: dynamic-int32
        then: {column_bytes: 29 + bias_column_bytes + 4 * column_scales, row_lists: 1 + has_activation_scale}

  - let:
      rows_each: ceil_div(rows, max(block_dim, 1))
      block_bytes: column_bytes * align_up(step_width, 32)
      buffer_used: block_bytes + row_lists * align_up(4 * rows_each, 32)
