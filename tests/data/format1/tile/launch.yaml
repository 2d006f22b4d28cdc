# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: How many cores the chosen kernel is launched on.

params:
  widen_core_factor:
    value: 3
    range: [1, 1024]
    vendor: MIN_AMPLIFICATION_RATIO
    doc: Readback goes back to all cores if it was left with less than one in this many. Higher leaves more idle.
  pair_above_periods:
    value: 10
    range: [0, 4096]
    vendor: MIN_PERIODS_FOR_MERGE
    doc: With more periods than this but fewer than cores, buildonce doubles them up to save starts.
  paired_periods_each:
    value: 2
    range: [1, 64]
    doc: How many periods a core gets then. Higher starts fewer cores, and each runs longer.
  tiny_seed_below_bytes:
    value: 256
    range: [0, 1048576]
    vendor: SMALL_TEMPLATE_BYTES
    doc: A smaller seed is so quick to write that buildonce starts only one core for each cube core.

steps:
  - let:
      widened_cores: row_cores * widen_core_factor
      groups: chosen.periods // group_size if group_size > 0 else chosen.periods
      ungrouped_periods: chosen.periods % group_size if group_size > 0 else 0
      seed_bytes: chosen.seed * row_bytes

  - table: block_dim
    doc: A period that is in no group counts as a group of its own.
    rows:
      - id: fill
        when: {spread: one_core}
        then: {block_dim: 1}
      - id: starved-readback
        when: {spread: by_seed_rows, widened_cores: "< platform.aiv_cores"}
        then: {block_dim: platform.aiv_cores}
      - id: paired-periods
        when: {template: buildonce, group_size: 0..1, chosen.periods: "> pair_above_periods and < row_cores"}
        then: {block_dim: "ceil_div(chosen.periods, paired_periods_each)"}
      - id: core-per-group
        when: {spread: by_periods, ungrouped_periods: 0, groups: "> 0 and < row_cores"}
        then: {block_dim: groups}
      - id: as-for-rows
        then: {block_dim: row_cores}

  - table: tiny_seed
    doc: Starting a core can take longer than writing its seeds.
    refines: [block_dim]
    rows:
      - id: cube-core-cap
        when: {template: buildonce, seed_bytes: "< tiny_seed_below_bytes", platform.aic_cores: "> 0 and < block_dim"}
        then: {block_dim: platform.aic_cores}
