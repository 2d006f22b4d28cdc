# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, aligned rows. A step has as many rows as fit, and a core is started only for a full step.

when: {scheme: a2_multi}

steps:
  - let:
      template: a2_multi_row
      step_rows: min(multi_row_elems // row, rows)
      full_steps: rows // max(step_rows, 1)
      block_dim: max(1, min(full_steps, cores))
      head_cores: rows % block_dim
      tail_rows: rows // block_dim
      head_rows: tail_rows + 1

  - tiling_data: DynamicQuantTilingData
    doc: The kernel gives each core after the head cores one row fewer.
    fields:
      coreNum: block_dim
      rowLen: row
      headCoreNum: head_cores
      rowPerHeadCore: head_rows
      multiRowNumHeadCore: step_rows
      multiRowNumTailCore: step_rows
      hasSmooth: smooth
      ubSize: platform.ub_bytes
