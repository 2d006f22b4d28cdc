# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, with groups. Either each group is split among the cores, or each core processes whole groups.

when: {template: grouped}

params:
  grouped_max_cores:
    value: 36
    range: [1, 1024]
    vendor: PERFORMANCE_CORE_NUM
    doc: >-
      The maximum number of cores that a group is split among. A higher value reduces the rows per core, but the cores
      compete for the same memory bandwidth.
  grouped_cut_min_groups:
    value: 32
    range: [1, 1048576]
    vendor: CUT_GROUP_LARGE_THAN_32
    doc: >-
      The minimum group count at which each core can process whole groups. With a lower value, some cores can get no
      group.
  grouped_cut_min_pairs:
    value: 64
    range: [1, 1048576]
    vendor: CUT_GROUP_LARGE_THAN_64
    doc: >-
      The same minimum, for a group_index that holds (group, count) pairs. With a lower value, some cores can get no
      group.
  grouped_cut_max_group_rows:
    value: 16
    range: [0, 1048576]
    vendor: EACH_GROUP_TOKEN_LESS_THAN
    doc: >-
      The maximum average row count of a group that one core processes whole. With a higher value, fewer cores load the
      scales of each group, but the work is less balanced.

steps:
  - table: cut_by_group
    doc: Whether there are so many short groups that each core should process whole groups.
    hit: any
    rows:
      - id: many-short-pairs
        when: {pairs: true, groups: ">= grouped_cut_min_pairs", rows_per_group: "<= grouped_cut_max_group_rows"}
      - id: many-short-groups
        doc: The vendor tests for dtype code 0, which means either an absent tensor or one specific dtype.
        when:
          pairs: false
          groups: ">= grouped_cut_min_groups"
          rows_per_group: "<= grouped_cut_max_group_rows"
          dequantises: true
          bias_dtype: [none, bfloat16]
          quant_scale.dtype: [none, float32]

  - table: grouped_cores
    rows:
      - {id: whole-groups,  when: {cut_by_group: true}, then: {block_dim: "min(rows, cores)"}}
      - {id: shared-groups, then: {block_dim: "min(ceil_div(rows, step_rows), grouped_max_cores, cores)"}}
