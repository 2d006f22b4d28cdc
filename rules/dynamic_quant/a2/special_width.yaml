# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: >-
  Arch 2201, special widths. Whole steps are distributed to the fewest cores that give the same maximum number of steps
  per core.

when: {scheme: a2_special}

steps:
  - let:
      template: a2_special_last_dim
      special_steps: ceil_div(rows, special_step_rows)
      steps_each: ceil_div(special_steps, cores)
      block_dim: ceil_div(special_steps, steps_each)
      head_rows: special_step_rows * ceil_div(special_steps, block_dim)
      head_cores: block_dim - 1
      tail_rows: rows - head_rows * head_cores
      step_rows: special_step_rows

  - tiling_data: DynamicQuantTilingData
    fields:
      coreNum: block_dim
      rowLen: row
      headCoreNum: head_cores
      rowPerHeadCore: head_rows
      rowPerTailCore: tail_rows
      multiRowNumHeadCore: step_rows
      multiRowNumTailCore: step_rows
      hasSmooth: smooth
