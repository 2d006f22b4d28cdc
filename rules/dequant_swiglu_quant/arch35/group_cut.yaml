# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 3510, last axis. Decides whether each core processes whole groups, or each group is split among the cores.

when: {template: [full_load, not_full_load]}

params:
  arch35_cut_min_groups:
    value: 32
    range: [1, 1048576]
    vendor: SPECIAL_GROUP_NUM_32
    doc: >-
      The minimum group count at which each core can process whole groups. With a lower value, some cores can get no
      group.
  arch35_cut_min_pairs:
    value: 64
    range: [1, 1048576]
    vendor: SPECIAL_GROUP_NUM_64
    doc: >-
      The same minimum, for a group_index that holds (group, count) pairs. With a lower value, some cores can get no
      group.
  arch35_cut_max_group_rows:
    value: 16
    range: [0, 1048576]
    vendor: SPECIAL_GROUP_NUM_16
    doc: >-
      The maximum average row count of a group that one core processes whole. With a higher value, fewer cores load the
      scales of each group, but the work is less balanced.

steps:
  - table: whole_groups
    hit: any
    rows:
      - id: many-short-pairs
        when: {pairs: true, groups: ">= arch35_cut_min_pairs", rows_per_group: "<= arch35_cut_max_group_rows"}
      - id: many-short-groups
        when:
          pairs: false
          groups: ">= arch35_cut_min_groups"
          rows_per_group: "<= arch35_cut_max_group_rows"
          has_bias: false
          quant_scale.given: false
