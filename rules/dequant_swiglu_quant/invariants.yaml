# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  The limits of the kernels, which hold for all param values. With the bugfixes on, empty calls are rejected earlier.
  The constants here describe the kernels, so they are not params; only the budgets of the tiling are params. The UB use
  of `ungrouped` is computed in ungrouped/kernel.yaml, because a bugfix reads it.

steps:
  - when: {template: grouped}
    steps:
      - let:
          buffer_used: step_rows * kernel_row_bytes + kernel_shared_bytes + align_up(4 * step_rows, 32)
      - ensure: work_covered
        doc: The kernel itself distributes each group among the cores, in steps of whole rows.
        require: {step_rows: ">= 1", step_width: half_width}
        waived_by: [{bugfix: output_shape_unchecked, when: {out_width: not half_width}}]
      - ensure: key_has_kernel
        doc: The kernels that process whole groups are built for only one bias code.
        require:
          arch35: false
          has_groups: true
          tiling_key:
            [100000000, 100000100, 100000200, 100001000, 100001100, 100001200, 100002000, 100002100, 100002200,
             100003000, 100003100, 100003200, 110000000, 110000100, 110000200]
      - ensure: repeat_count_fits
        doc: >-
          The kernel repeats a copy instruction once for each row of a step, and the repeat count has 8 bits. The vendor
          exceeds this limit when UB is larger than the 192 KiB of arch 2201, so such a synthetic platform is exempt.
        when: {platform.ub_bytes: "<= 196608"}
        require: {step_rows: "<= 255"}
        waived_by: [{bugfix: output_shape_unchecked, when: {out_width: "< half_width"}}]

  - when: {template: ungrouped}
    steps:
      - ensure: work_covered
        doc: The kernel itself distributes the rows among the cores, and processes each row in blocks.
        require: {step_rows: ">= 1", step_width: 1..half_width}
        waived_by: [zero_blocks]
      - ensure: work_covered
        doc: The pipelined kernel has no loop along a row.
        when: {pipelined: true}
        require: {step_width: half_width}
      - ensure: key_has_kernel
        require: {arch35: false, has_groups: false, tiling_key: [10000..10011, 30001..30013]}
      - ensure: work_covered
        doc: The kernel loops along a row only if a step has one row.
        when: {step_rows: "> 1"}
        require: {step_width: half_width}
      - ensure: copy_length_fits
        doc: The vendor limits the length of a copy to 16 bits. An unaligned copy counts 4 bytes for each element.
        require: {step_width: "<= (65535 if aligned else 16383)"}
      - when: {step_width: "> 0 and < half_width"}
        steps:
          - doc: If a piece of x does not end on a 32-byte boundary, the kernel pads it to a multiple of 32 elements.
            let:
              last_width: last_piece(half_width, step_width)
              padded_last_width: last_width if last_width * x_bytes % 32 == 0 else align_up(last_width, 32)
              padded_step_width: step_width if step_width * x_bytes % 32 == 0 else align_up(step_width, 32)
          - ensure: last_piece_fits
            doc: The kernel allocates UB for the first piece of a row, and uses the same space for the last piece.
            require: {padded_last_width: "<= padded_step_width"}

  - when: {template: full_load}
    steps:
      - let:
          scale_bytes: (12 + 4 * quant_offset.given) * padded_width + 4 * interleave_padding
          bias_row_bytes: max(2 * align_up(out_width * bias_bytes, 32), (width + interleave_padding) * bias_bytes)
          step_bytes: step_rows * (row_bytes + (0 if is_static else 32)) + 2 * interleave_padding * x_bytes
          buffer_used: step_bytes + scale_bytes + bias_row_bytes
      - ensure: work_covered
        doc: The kernel has no loop along a row.
        require: {step_rows: ">= 1", step_width: half_width}
      - ensure: key_has_kernel
        doc: On arch 3510, every combination of key digits has a kernel.
        require: {arch35: true, last_axis: true, tiling_key: [0..4111, 10000..14111]}

  - when: {template: not_full_load}
    steps:
      - table: piece_buffers
        rows:
          - id: static
            when: {is_static: true}
            then: {buffer_used: step_width * elem_budget_bytes + 64 * has_activation_scale}
          - id: dynamic
            doc: This kernel holds one copy of the scales and of the bias.
            then: {buffer_used: step_width * (18 + 4 * x_bytes + 2 * bias_bytes) + 96}
      - ensure: work_covered
        doc: The pieces cover the row exactly, and each piece starts on a 32-byte boundary of y.
        require:
          (pieces - 1) * step_width + tail_width: half_width
          step_width * bits(y.dtype): multiple of 256
      - ensure: key_has_kernel
        require: {arch35: true, last_axis: true, tiling_key: [1000000..1011111, 1100000..1141101]}

  - when: {template: not_last_axis}
    steps:
      - let:
          buffer_used: step_slabs * step_rows * row_bytes + 8 * padded_width + align_up(width * bias_bytes, 32)
      - ensure: work_covered
        doc: The blocks cover y exactly, and a step is not larger than a block.
        require:
          (slab_blocks - 1) * block_slabs + tail_slabs: slabs
          (row_blocks - 1) * block_rows + tail_rows: slab_rows
          step_slabs: 1..block_slabs
          step_rows: 1..block_rows
      - ensure: key_has_kernel
        require: {arch35: true, last_axis: false, tiling_key: 100000..104110}

  - ensure: buffers_fit
    when: {template: ungrouped}
    require: {buffer_used: "<= platform.ub_bytes"}
    waived_by: [{bugfix: row_buffer_overrun, when: {block_bytes: "<= platform.ub_bytes"}}]
  - ensure: buffers_fit
    when: {template: not ungrouped}
    require: {buffer_used: "<= platform.ub_bytes"}
    waived_by: [special_rows_overrun]

  - ensure: block_dim_in_range
    require: {block_dim: 1..platform.aiv_cores}
    waived_by: [{bugfix: zero_blocks, when: {block_dim: 0}}]

  - ensure: workspace_fits
    doc: The kernel library reserves the first 16 MiB. After them, each core stores one row of y as float32.
    when: {parks_rows: true}
    require: {workspace: ">= 16777216 + 4 * block_dim * half_width"}
  - ensure: workspace_fits
    doc: On arch 2201, a kernel that gets no workspace returns without computing anything.
    when: {arch35: false}
    require: {workspace: "> 0"}
