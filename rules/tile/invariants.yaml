# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The requirements of the kernels on every plan, for any param values. An empty output is exempt.

when: {out_elems: "> 0"}
otherwise: {buffer_used: 0}

steps:
  - let:
      call_elems: x.size

  - ensure: same_output
    doc: >-
      The output starts with a contiguous range of x, which ends where the innermost repeated axis first repeats.
      Joining that axis to an earlier one makes the range longer, which reorders the output. Merging must not change
      this range, the input size or the output size.
    require:
      inner: "dim(folded.shape, -1, 1)"
      in_elems: call_elems
      out_elems: call_elems * prod(multiples.value)
    waived_by: [wrong_merge]

  - ensure: block_dim_in_range
    require: {block_dim: 1..platform.aiv_cores}

  - ensure: key_has_kernel
    require: {tiling_key: 0..4}
  - ensure: key_has_kernel
    doc: The gather instruction takes elements of two or four bytes.
    when: {template: vecgather}
    require: {elem_bytes: [2, 4]}

  - doc: The kernel detects a fill from the shape only, regardless of the row that selected dmabuild.
    let:
      fills: template == dmabuild and inner == 1 and inner_copies > block_elems

  - table: queue_load
    doc: The maximum number of elements that the kernel puts in one queue without a size check.
    rows:
      - id: one-block
        when: {template: default}
        then: {queued_elems: block_elems}
      - id: one-row
        when: {template: readback}
        then: {queued_elems: "max(row, inner_padded)"}
      - id: whole-output
        when: {fills: true}
        then: {queued_elems: out_elems}
      - id: offsets-and-seed
        when: {template: vecgather}
        then: {queued_elems: "max(gather_offsets + chosen.seed * gather_row, padded_chosen)"}
      - id: packed-seed
        when: {template: buildonce, chosen.seed: adjacent_rows}
        then: {queued_elems: "max(chosen.seed * row, (chosen.seed - 1) * inner + inner_padded)"}
      - id: padded-seed
        then: {queued_elems: "max(chosen.seed * row, padded_chosen)"}

  - doc: The kernel reserves two queues of `ubSize` bytes. If a load is larger, its size is counted for both queues.
    let:
      queued_bytes: queued_elems * elem_bytes
      reserved_bytes: 2 * buffer_bytes
      buffer_used: max(reserved_bytes, 2 * queued_bytes)

  - ensure: buffers_fit
    require: {buffer_used: "<= platform.ub_bytes"}
    waived_by:
      - {bugfix: fill_overrun, when: {reserved_bytes: "<= platform.ub_bytes"}}
      - {bugfix: seed_overrun, when: {reserved_bytes: "<= platform.ub_bytes"}}
  - ensure: buffers_fit
    require: {queued_bytes: "<= buffer_bytes"}
    waived_by: [fill_overrun, seed_overrun]

  - ensure: work_covered
    doc: These kernels divide by the period, and write whole periods.
    when: {template: [buildonce, dmabuild, vecgather], fills: false}
    require: {chosen.periods * chosen.period: rows}

  - ensure: right_source
    doc: A fill reads one value.
    when: {fills: true}
    require: {in_elems: 1}
    waived_by: [fill_many_values]
  - ensure: right_source
    doc: vecgather reads its seed as consecutive rows of x.
    when: {template: vecgather}
    require: {chosen.seed: adjacent_rows}
    waived_by: [gather_scattered_seed]

  - when: {template: [buildonce, readback, vecgather], rows: "> 0"}
    steps:
      - ensure: work_covered
        doc: A core that gets no rows returns immediately, so the other cores must have all the jobs.
        when: {block_dim: "!= live_cores"}
        require: {jobs_done: ">= jobs"}
        waived_by: [idle_core]

      - when: {template: buildonce, group_size: "> 0", chosen.periods: ">= block_dim"}
        steps:
          - ensure: work_covered
            doc: The kernel writes whole groups only.
            require: {groups * group_size: chosen.periods}
            waived_by: [grouping_remainder]
          - ensure: right_source
            doc: A period that stays in the UB is copied to the other periods of its group, so they must be equal.
            when: {group_size: "> 1", groups: "<= block_dim", chosen.gain: ">= 3", padded_period: "<= buffer_elems"}
            require: {pass_offset: 0}
            waived_by: [grouping_mismatch]

  - ensure: scalar_row_fits
    doc: buildonce copies a row of a one-byte type through a local array of at most 64 elements.
    when: {template: buildonce, elem_bytes: 1}
    require: {inner: "<= 64"}
