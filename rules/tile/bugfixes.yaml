# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Fixes the plans whose groups or core count would leave output unwritten or wrong. The vendor has no such stage.

when: {template: [buildonce, readback, vecgather], rows: "> 0"}

steps:
  - doc: Periods at a distance of `groups` are equal only if `groups` periods are an integer number of passes over x.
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
        bugfix: grouping_remainder
        when: {template: buildonce, group_size: "> 0", chosen.periods: ">= block_dim", ungrouped_periods: "> 0"}
        then: {group_size: 0}
      - id: periods-differ
        bugfix: grouping_mismatch
        doc: In this case the kernel copies one period to the rest of its group. The 3 is a constant in the kernel.
        when:
          template: buildonce
          group_size: "> 1"
          block_dim: groups..chosen.periods
          chosen.gain: ">= 3"
          padded_period: "<= buffer_elems"
          pass_offset: "> 0"
        then: {group_size: 0}

  - table: kernel_unit
    doc: The unit of work that the kernel distributes to the cores.
    rows:
      - id: seed-rows
        when: {template: readback}
        then: {jobs: chosen.periods * chosen.seed}
      - id: groups
        when: {template: buildonce, group_size: "> 0", chosen.periods: ">= block_dim"}
        then: {jobs: groups}
      - id: periods
        then: {jobs: chosen.periods}

  - doc: A core runs its jobs only if it also gets rows.
    let:
      launch_share: ceil_div(rows, block_dim)
      live_cores: ceil_div(rows, align_up(launch_share, row_step) if launch_share > row_step else launch_share)
      jobs_done: live_cores * ceil_div(jobs, block_dim)

  - table: idle_cores
    refines: [block_dim]
    rows:
      - {id: live-cores-only, bugfix: idle_core, when: {jobs_done: "< jobs"}, then: {block_dim: live_cores}}

  - table: ungroup_again
    doc: >-
      With fewer cores, the kernel can start to use groups that do not divide the periods. It already used the groups
      that divide them.
    refines: [group_size]
    rows: [*left_over]
