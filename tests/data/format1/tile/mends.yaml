# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Repairs the plans whose groups or cores would leave output unwritten or wrong. The vendor has no such stage.

when: {template: [buildonce, readback, vecgather], rows: "> 0"}

steps:
  - doc: Periods that are `groups` apart are equal only if that many periods span whole passes over x.
    when: {template: buildonce, group_size: "> 0"}
    otherwise: {pass_offset: 0, padded_period: 0}
    steps:
      - candidates: outer_axes
        for: {axis: range(rank - 1)}
        let:
          length: merged.shape[axis]
          pass_rows: length * prod(out_shape[axis + 1:-1])
      - search: outermost
        in: outer_axes
        where: {length: "> 1"}
        pick: first
      - let:
          pass_offset: groups * chosen.period % max(outermost.pass_rows, 1)
          padded_period: align_up(chosen.period * row, block_elems)

  - table: ungroup
    refines: [group_size]
    rows:
      - &left_over
        id: periods-left-over
        mend: grouping_remainder
        when: {template: buildonce, group_size: "> 0", chosen.periods: ">= block_dim", ungrouped_periods: "> 0"}
        then: {group_size: 0}
      - id: periods-differ
        mend: grouping_mismatch
        doc: When all of these hold, the kernel copies one period over the rest of its group. The 3 is the kernel's own.
        when:
          template: buildonce
          group_size: "> 1"
          block_dim: groups..chosen.periods
          chosen.gain: ">= 3"
          padded_period: "<= buffer_elems"
          pass_offset: "> 0"
        then: {group_size: 0}

  - table: kernel_unit
    doc: What the kernel shares out among the cores.
    rows:
      - id: seed-rows
        when: {template: readback}
        then: {jobs: chosen.periods * chosen.seed}
      - id: groups
        when: {template: buildonce, group_size: "> 0", chosen.periods: ">= block_dim"}
        then: {jobs: groups}
      - id: periods
        then: {jobs: chosen.periods}

  - doc: Only a core that would get some of the rows stays to do its jobs.
    let:
      launch_share: ceil_div(rows, block_dim)
      live_cores: ceil_div(rows, align_up(launch_share, row_step) if launch_share > row_step else launch_share)
      jobs_done: live_cores * ceil_div(jobs, block_dim)

  - table: idle_cores
    refines: [block_dim]
    rows:
      - {id: live-cores-only, mend: idle_core, when: {jobs_done: "< jobs"}, then: {block_dim: live_cores}}

  - table: ungroup_again
    doc: On fewer cores, groups that do not divide the periods can come into use. Those that do were in use already.
    refines: [group_size]
    rows: [*left_over]
