# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: What the kernels need of any plan, however the rules are tuned. An empty output is exempt.

when: {out_elems: "> 0"}
otherwise: {buffer_used: 0}

steps:
  - let:
      call_elems: x.size

  - ensure: same_output
    doc: >-
      The output starts with a run of x that ends where the innermost repeated axis first starts over. Joining that axis
      to one before it lengthens the run, and so reorders the output. The run and both sizes must survive merging.
    require:
      inner: "dim(folded.shape, -1, 1)"
      in_elems: call_elems
      out_elems: call_elems * prod(multiples.value)

  - ensure: block_dim_in_range
    require: {block_dim: 1..platform.aiv_cores}

  - ensure: key_has_kernel
    require: {tiling_key: 0..4}
  - ensure: key_has_kernel
    doc: The gather instruction takes elements of two or four bytes.
    when: {template: vecgather}
    require: {elem_bytes: [2, 4]}

  - doc: The kernel tells a fill from the shape alone, whichever row chose dmabuild.
    let:
      fills: template == dmabuild and inner == 1 and inner_copies > block_elems

  - table: queue_load
    doc: The most elements that the kernel puts in one queue without testing that they fit.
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

  - doc: The kernel reserves two queues of `ubSize` bytes. A load that is larger counts as if they had to grow to it.
    let:
      queued_bytes: queued_elems * elem_bytes
      buffer_used: 2 * max(buffer_bytes, queued_bytes)

  - ensure: buffers_fit
    require: {buffer_used: "<= platform.ub_bytes"}
  - ensure: buffers_fit
    require: {queued_bytes: "<= buffer_bytes"}

  - ensure: work_covered
    doc: These kernels divide by the period, and write whole periods.
    when: {template: [buildonce, dmabuild, vecgather], fills: false}
    require: {chosen.periods * chosen.period: rows}

  - ensure: right_source
    doc: A fill reads one value.
    when: {fills: true}
    require: {in_elems: 1}
  - ensure: right_source
    doc: vecgather reads its seed as consecutive rows of x.
    when: {template: vecgather}
    require: {chosen.seed: adjacent_rows}

  - when: {template: [buildonce, readback, vecgather], rows: "> 0"}
    steps:
      - ensure: work_covered
        doc: A core that would get no rows returns at once, so the others must hold every job.
        when: {block_dim: "!= live_cores"}
        require: {jobs_done: ">= jobs"}

      - when: {template: buildonce, group_size: "> 0", chosen.periods: ">= block_dim"}
        steps:
          - ensure: work_covered
            doc: The kernel writes whole groups only.
            require: {groups * group_size: chosen.periods}
          - ensure: right_source
            doc: A period that stays in the buffer is copied over the others of its group, so they must be equal.
            when: {group_size: "> 1", groups: "<= block_dim", chosen.gain: ">= 3", padded_period: "<= buffer_elems"}
            require: {pass_offset: 0}
