# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Selects how the work is distributed to the cores. Each scheme has its own stage.

params:
  reserved_bytes:
    value: 1024
    range: [0, 65536]
    vendor: RESERVED_LENGTH
    doc: The UB bytes reserved for scales and temporary data. Lower fits more data, and can cause an overrun.
  special_min_rows:
    value: 4
    range: [1, 65536]
    doc: The minimum rows for the special-width kernel. Fewer rows are too few to batch. Lower sends it smaller calls.
  special_max_rows:
    value: 384
    range: [1, 1048576]
    doc: The maximum rows for that kernel. With more, the general kernels use every core. Higher sends it more calls.
  special_step_elems:
    value: 16384
    range: [10240, 65536]
    doc: The elements per step of the special-width kernel. Higher needs more UB and fewer cores.
  multi_row_min_row:
    value: 128
    range: [1, 65536]
    doc: >-
      The shortest row for the multi-row kernel. Shorter rows use too little of a vector, and the kernel needs at least
      64 elements. Lower puts more scales in a step.
  multi_row_max_row:
    value: 16320
    range: [64, 65536]
    doc: >-
      The maximum elements per multi-row step. The kernel supports 16,320, which is 255 repeats of 64. Lower gives more
      steps, on more cores.
  multi_row_reserved_bytes:
    value: 4416
    range: [0, 65536]
    doc: The UB bytes that the multi-row kernel does not use for rows. Lower fits more, and can cause an overrun.
  multi_row_elem_bytes:
    value: 11
    range: [1, 256]
    doc: The budget in bytes per element of a multi-row step. Lower gives more rows, and can cause an overrun.
  multi_row_smooth_bytes:
    value: 4
    range: [0, 64]
    doc: The extra bytes per element with smooth scales. Lower gives more rows per step, and can cause an overrun.
  multi_row_step_unit:
    value: 64
    range: [1, 4096]
    doc: The capacity of a multi-row step is rounded down to a multiple of this. Higher leaves more UB unused.
  multi_row_row_unit:
    value: 8
    range: [1, 1024]
    doc: >-
      The multi-row kernel gets only rows whose length is a multiple of this. It needs a multiple of 8, because 8 floats
      are a block. Higher sends it fewer calls.

steps:
  - let:
      rows: prod(x.shape[:-1])
      cores: platform.aiv_cores
      shortest_axis: lowest(x.shape, 1)
      usable_bytes: platform.ub_bytes - reserved_bytes
      plain_call: op == DynamicQuant and not group_index.given

  - doc: A step of the special-width kernel. It reserves 9 bytes per element, a row of smooth scales and 576 bytes.
    let:
      special_step_rows: min(special_step_elems // max(row, 1), rows)
      special_bytes: (9 * special_step_rows + 4 * smooth) * row + 576

  - doc: A step of the multi-row kernel, according to the tiling's budget.
    let:
      multi_row_budget_bytes: multi_row_elem_bytes + multi_row_smooth_bytes * smooth
      multi_row_fitting: udiv64(platform.ub_bytes - multi_row_reserved_bytes, multi_row_budget_bytes)
      multi_row_elems: min(align_down(multi_row_fitting, multi_row_step_unit), multi_row_max_row)
      row_spill: row % multi_row_row_unit

  - table: scheme
    outputs: {scheme: [nothing, by_columns, by_rows, a2_special, a2_multi, a2_by_rows]}
    rows:
      - id: empty
        when: {arch35: true, shortest_axis: 0}
        then: {scheme: nothing}
      - id: per-channel
        when: {per_channel: true}
        then: {scheme: by_columns}
      - id: arch35
        when: {arch35: true}
        then: {scheme: by_rows}
      - id: special-width
        doc: The kernel is known to work only at these widths. They are not params, so no pin can send it others.
        when: {plain_call: true, y.dtype: int8, row: [4096, 5120, 10240], rows: special_min_rows..special_max_rows}
        unless:
          - {bugfix: special_last_dim_overrun, when: {special_bytes: "> platform.ub_bytes"}}
        then: {scheme: a2_special}
      - id: aligned-rows
        when: {plain_call: true, row_spill: 0, row: multi_row_min_row..multi_row_elems}
        then: {scheme: a2_multi}
      - id: otherwise
        then: {scheme: a2_by_rows}

  - fit: uint32
    doc: The tiling stores these values in 32 bits.
    when: {scheme: "not [nothing, by_columns]"}
    values: [row, rows, usable_bytes]

  - doc: A `dst_type_max` of almost 0 means the largest value of hifloat8.
    let:
      dst_max: 32768.0 if dst_type_max < 1e-6 else dst_type_max
      symmetric: op == DynamicQuant or is_symmetrical
