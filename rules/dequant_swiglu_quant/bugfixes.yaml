# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The bugfixes, which reject or correct wrong plans after all of the vendor's checks. The vendor has no such stage.

steps:
  - check: output_shape_unchecked
    bugfix: output_shape_unchecked
    doc: For each row, the kernel writes `half_width` elements to y and one scale, even if the outputs are smaller.
    when: {template: [grouped, ungrouped]}
    require: {y.rank: x.rank, out_width: half_width, scale.size: rows}

  - check: zero_blocks
    bugfix: zero_blocks
    doc: A plan with 0 cores cannot be launched.
    when: {template: grouped}
    require: {rows: "> 0"}
  - check: zero_blocks
    bugfix: zero_blocks
    doc: A plan with 0 cores cannot be launched.
    when: {template: ungrouped}
    require: {block_dim: "> 0"}

  - when: {template: grouped}
    steps:
      - table: special_step_fits
        refines: [step_rows]
        rows:
          - id: back-to-budget
            bugfix: special_rows_overrun
            when: {special_step: true, unmended_bytes: "> platform.ub_bytes"}
            then: {step_rows: budgeted_rows}

      - doc: The kernel finds the maximum of a row in windows of 64 elements. Its row stride is a multiple of 64.
        let:
          window_spill: out_width % 64
      - check: row_max_stride
        bugfix: row_max_stride
        doc: The kernel cannot find the maximum of a row that is shorter than its window of 64 elements.
        when: {is_static: false}
        require: {out_width: not 32}
      - table: row_maxima
        refines: [step_rows]
        rows:
          - id: one-row-a-step
            bugfix: row_max_stride
            when: {is_static: false, window_spill: 32, step_rows: "> 1"}
            then: {step_rows: 1}

  - check: static_runs_dynamic
    bugfix: static_runs_dynamic
    doc: This template has only a dynamic kernel.
    when: {template: not_last_axis}
    require: {quant_mode: dynamic}

  - check: swiglu_mode_ignored
    bugfix: swiglu_mode_ignored
    doc: The kernels of this template compute only the standard SwiGLU.
    when: {template: [ungrouped, not_last_axis]}
    require: {swiglu_mode: 0}

  - check: offset_size_mismatch
    bugfix: offset_size_mismatch
    doc: The kernel reads as many offsets as there are scales.
    when: {template: ungrouped, is_static: true, quant_scale.given: true}
    require: {quant_offset.size: quant_scale.size}

  - when: {template: ungrouped}
    steps:
      - check: row_buffer_overrun
        bugfix: row_buffer_overrun
        doc: In addition to the block, the kernel allocates lists that need 4 bytes for each row of the core.
        when: {row_lists: "> 0"}
        require: {buffer_used: "<= platform.ub_bytes"}

  - check: flat_group_scale
    bugfix: flat_group_scale
    doc: The kernel reads a smooth scale for each column of each group.
    when: {template: [full_load, not_full_load], is_static: false, groups: "> 1", quant_scale.given: true}
    require: {quant_scale.rank: 2}

  - check: pair_groups_not_full
    bugfix: pair_groups_not_full
    doc: The kernels for long rows cannot read (group, count) pairs.
    when: {template: not_full_load}
    require: {group_index.rank: "< 2"}
