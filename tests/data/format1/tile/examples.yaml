# yaml-language-server: $schema=../../schemas/examples.schema.json
doc: Calls with the plans that they must get. `rows` has the rows that an example is there to show.

examples:
  # One for each row of the template table.

  - id: small-and-aligned
    doc: Aligned rows need no special kernel, and 256 bytes of output get no more than a core a row.
    knobs: {shape: [2, 8], multiples: [2, 2], dtype: float32}
    expect:
      template: default
      tiling_key: 0
      block_dim: 4
      tiling_data: {outputShape: [4, 16], outputStrides: [16, 1]}
    rows: [element_size.whole-bytes, join_axes.apart, work_unit.copies, start_cores.small-output, narrow.few-elements,
           repeat.nearest-or-none, row_cores.keep, readback_repeat.shortest, template.otherwise, block_dim.as-for-rows,
           queue_load.one-block]

  - id: build-once
    doc: Twelve one-element rows are built once and written four times.
    knobs: {shape: [12, 1], multiples: [4, 2], dtype: float16}
    expect: {template: buildonce, tiling_key: 1, block_dim: 1, tiling_data: {repeatPeriod: 48, repeatInputPeriod: 12}}
    rows: [work_unit.rows, start_cores.tiny-output, ragged.repeated-and-unaligned, enough_work.strong-repeat,
           scalar_suits.narrow, readback_repeat.own, template.seed-in-buffer, kernel_unit.periods,
           queue_load.packed-seed]

  - id: copy-engine
    doc: A seed of 100 rows, each of 11 floats.
    knobs: {shape: [100, 11], multiples: [3, 2], dtype: float32}
    expect: {template: dmabuild, tiling_key: 2, block_dim: 1, tiling_data: {repeatPeriod: 300, repeatInputPeriod: 100}}
    rows: [start_cores.every-busy-core, repeat.fewer-cores, row_cores.drop-empty-cores, enough_work.large-input,
           dma_suits.long-odd-seed, template.long-odd-seed, block_dim.core-per-group, queue_load.padded-seed]

  - id: copy-engine-read-back
    doc: The same kind of seed, but written five times.
    knobs: {shape: [64, 13], multiples: [5, 2], dtype: float32}
    expect: {template: readback, tiling_key: 3, block_dim: 5, tiling_data: {repeatPeriod: 320, repeatInputPeriod: 64}}
    rows: [template.long-odd-seed-repeated, kernel_unit.seed-rows, queue_load.one-row]

  - id: gather
    doc: A seed of three rows, each 150 elements long in the output.
    knobs: {shape: [4, 3, 5], multiples: [2, 8, 30], dtype: float16}
    expect: {template: vecgather, tiling_key: 4, block_dim: 8, tiling_data: {repeatPeriod: 24, repeatInputPeriod: 3}}
    rows: [template.short-seed-long-rows, queue_load.offsets-and-seed]

  - id: one-period
    doc: The one period would occupy one core, so readback shares its seed rows among all of them.
    knobs: {shape: [32, 3], multiples: [4, 2], dtype: float32}
    expect: {template: readback, block_dim: 48, tiling_data: {repeatPeriod: 128, repeatInputPeriod: 32}}
    rows: [template.too-few-periods, block_dim.starved-readback]

  - id: fill
    doc: One value, a thousand times.
    knobs: {shape: [1], multiples: [1000], dtype: float32}
    expect: {template: dmabuild, block_dim: 1, tiling_data: {totalOutputElems: 1000}}
    rows: [shares_copies.too-few-rows, template.fill, block_dim.fill, queue_load.whole-output]

  - id: single-row-seed
    doc: A seed of one row is not built, and 13 elements are enough to read back.
    knobs: {shape: [1, 13], multiples: [4, 2], dtype: float16}
    expect: {template: readback, block_dim: 4, tiling_data: {repeatPeriod: 4, repeatInputPeriod: 1}}
    rows: [readback_suits.short-rows, template.too-wide-for-scalars]

  - id: second-chance
    doc: Too little work for the scalar path, but the first axis has a seed that fits.
    knobs: {shape: [2, 1], multiples: [4, 2], dtype: int8}
    expect: {template: buildonce, block_dim: 1, tiling_data: {repeatPeriod: 8, repeatInputPeriod: 2}}
    rows: [late_build_suits.few-elements, template.other-seed-in-buffer]

  # Axes, cores and groups.

  - id: scalar-input
    knobs: {shape: [], multiples: [], dtype: float32}
    expect: {template: default, block_dim: 1, tiling_data: {inputShape: [1], multiples: [1]}}
    rows: [template.otherwise]

  - id: empty-output
    knobs: {shape: [4, 5], multiples: [0, 2], dtype: float32}
    expect: {template: default, block_dim: 1, tiling_data: {totalOutputElems: 0}}
    rows: [template.otherwise]

  - id: joined-axes
    doc: A leading axis of length 1 can join the last one safely.
    knobs: {shape: [1, 5], multiples: [1, 2], dtype: float16}
    expect: {template: default, block_dim: 2, tiling_data: {inputShape: [5], multiples: [2]}}
    rows: [join_axes.ragged-pair, template.otherwise]

  - id: four-bit-type
    doc: At 1,004 bytes an element, a row of 100 is longer than the buffer.
    knobs: {shape: [100], multiples: [2], dtype: int4}
    expect: {template: default, block_dim: 2, tiling_data: {elemBytes: 1004}}
    rows: [element_size.four-bit, work_unit.chunks, template.otherwise]

  - id: wide-rows-read-back
    doc: Rows of 600 bytes are read back because the output is over 64 KiB.
    knobs: {shape: [3, 150], multiples: [5, 8], dtype: float32}
    expect: {template: readback, block_dim: 15, tiling_data: {repeatPeriod: 15, repeatInputPeriod: 3}}
    rows: [start_cores.resident-output, readback_suits.large-output, template.too-wide-for-scalars]

  - id: stronger-repeat
    doc: The nearest repeat has a gain of 2, so the one with 100 is taken. Its 32 periods go two to a core.
    knobs: {shape: [32, 8, 16, 30], multiples: [1, 100, 2, 2], dtype: float32}
    expect:
      template: buildonce
      block_dim: 16
      tiling_data: {repeatPeriod: 25600, repeatInputPeriod: 256, periodsPerSource: 1}
    rows: [narrow.wide-type, repeat.stronger, worth_grouping.long-seed, template.seed-in-buffer,
           block_dim.paired-periods, kernel_unit.groups]

  - id: tiny-seed
    doc: A seed of 240 bytes runs on as many cores as there are cube cores.
    knobs: {shape: [32, 4, 30], multiples: [3, 2, 2], dtype: int8}
    expect:
      template: buildonce
      block_dim: 24
      tiling_data: {repeatPeriod: 8, repeatInputPeriod: 4, periodsPerSource: 3}
    rows: [worth_grouping.many-periods, scalar_suits.pairs, template.seed-in-buffer, tiny_seed.cube-core-cap]

  - id: resident-period
    doc: The group size is set even though the default kernel ignores it.
    knobs: {shape: [5, 1, 35], multiples: [100, 32, 8], dtype: float32}
    expect:
      template: default
      block_dim: 48
      tiling_data: {repeatPeriod: 32, repeatInputPeriod: 1, periodsPerSource: 100}
    rows: [worth_grouping.resident-period, enough_work.many-rows, late_build_suits.wide-type, template.otherwise]

  - id: long-byte-rows
    doc: One-byte rows of 35 are built with scalar moves when the repeat is strong.
    knobs: {shape: [16, 2, 35], multiples: [1, 8, 2], dtype: int8}
    expect:
      template: buildonce
      block_dim: 8
      tiling_data: {repeatPeriod: 16, repeatInputPeriod: 2, periodsPerSource: 1}
    rows: [worth_grouping.bytes, scalar_suits.bytes, template.seed-in-buffer]

  - id: more-sources-than-cores
    knobs: {shape: [2, 10, 1], multiples: [2, 2, 4], dtype: int8}
    expect:
      template: default
      block_dim: 1
      tiling_data: {repeatPeriod: 20, repeatInputPeriod: 10, periodsPerSource: 2}
    rows: [worth_grouping.crowded, template.otherwise]

  - id: few-sources-of-bytes
    doc: Four sources are enough for a one-byte type when each serves ten periods.
    knobs: {shape: [4, 1, 7], multiples: [10, 5, 3], dtype: int8}
    expect:
      template: buildonce
      block_dim: 40
      tiling_data: {repeatPeriod: 200, repeatInputPeriod: 20, periodsPerSource: 10}
    rows: [worth_grouping.bytes-much-repeated, template.other-seed-in-buffer]

  # Each fault, as the vendor plans it and then mended.

  - id: wrong-merge-vendor
    knobs: {shape: [2, 1], multiples: [1, 2], dtype: float32}
    vendor: true
    expect: {template: default, block_dim: 2, tiling_data: {inputShape: [2], multiples: [2]}, faults: [wrong_merge]}

  - id: wrong-merge
    knobs: {shape: [2, 1], multiples: [1, 2], dtype: float32}
    expect: {tiling_data: {inputShape: [2, 1], multiples: [1, 2]}, faults: [wrong_merge]}
    rows: [template.otherwise]

  - id: fill-many-values-vendor
    knobs: {shape: [2, 1], multiples: [2, 257], dtype: float32}
    vendor: true
    expect: {template: dmabuild, block_dim: 1, tiling_data: {totalInputElems: 2}, faults: [fill_many_values]}

  - id: fill-many-values
    knobs: {shape: [2, 1], multiples: [2, 257], dtype: float32}
    expect: {template: default, block_dim: 48, faults: [fill_many_values]}
    rows: [template.otherwise]

  - id: fill-overrun-vendor
    knobs: {shape: [1], multiples: [24545], dtype: float32}
    vendor: true
    expect:
      template: dmabuild
      block_dim: 1
      tiling_data: {totalOutputElems: 24545, ubSize: 98176}
      faults: [fill_overrun]

  - id: fill-overrun
    knobs: {shape: [1], multiples: [24545], dtype: float32}
    expect: {template: default, block_dim: 48, faults: [fill_overrun]}
    rows: [template.otherwise]

  - id: gather-scattered-seed-vendor
    knobs: {shape: [2, 3, 1], multiples: [4, 2, 125], dtype: float32}
    vendor: true
    expect:
      template: vecgather
      block_dim: 1
      tiling_data: {inputShape: [2, 3, 1], repeatInputPeriod: 12}
      faults: [gather_scattered_seed]

  - id: gather-scattered-seed
    knobs: {shape: [2, 3, 1], multiples: [4, 2, 125], dtype: float32}
    expect: {template: buildonce, faults: [gather_scattered_seed]}
    rows: [template.seed-in-buffer]

  - id: seed-overrun-vendor
    knobs: {shape: [1023, 1, 2], multiples: [4, 3, 2], dtype: int8}
    vendor: true
    expect: {template: buildonce, block_dim: 1, tiling_data: {repeatInputPeriod: 3069}, faults: [seed_overrun]}

  - id: seed-overrun
    knobs: {shape: [1023, 1, 2], multiples: [4, 3, 2], dtype: int8}
    expect: {template: default, tiling_data: {repeatInputPeriod: 3069}, faults: [seed_overrun]}
    rows: [template.other-seed-in-buffer, scattered_seed.overruns-buffer]

  - id: grouping-remainder-vendor
    knobs: {shape: [2, 2, 1], multiples: [4, 3, 2], dtype: int8}
    vendor: true
    expect:
      template: buildonce
      block_dim: 1
      tiling_data: {repeatPeriod: 48, repeatInputPeriod: 12, periodsPerSource: 4}
      faults: [grouping_remainder]

  - id: grouping-remainder
    knobs: {shape: [2, 2, 1], multiples: [4, 3, 2], dtype: int8}
    expect: {template: buildonce, tiling_data: {periodsPerSource: 0}, faults: [grouping_remainder]}
    rows: [template.other-seed-in-buffer, ungroup.periods-left-over]

  - id: grouping-mismatch-vendor
    knobs: {shape: [2, 2, 3, 1], multiples: [2, 3, 4, 2], dtype: float32}
    vendor: true
    expect:
      template: buildonce
      block_dim: 4
      tiling_data: {repeatPeriod: 12, repeatInputPeriod: 3, periodsPerSource: 6}
      faults: [grouping_mismatch]

  - id: grouping-mismatch
    knobs: {shape: [2, 2, 3, 1], multiples: [2, 3, 4, 2], dtype: float32}
    expect: {template: buildonce, tiling_data: {periodsPerSource: 0}, faults: [grouping_mismatch]}
    rows: [template.seed-in-buffer, ungroup.periods-differ]

  - id: idle-core-vendor
    knobs: {shape: [1, 2, 1], multiples: [3, 5, 3], dtype: float32}
    vendor: true
    expect: {template: buildonce, block_dim: 3, tiling_data: {repeatPeriod: 10}, faults: [idle_core]}

  - id: idle-core
    knobs: {shape: [1, 2, 1], multiples: [3, 5, 3], dtype: float32}
    expect: {template: buildonce, block_dim: 2, faults: [idle_core]}
    rows: [template.other-seed-in-buffer, idle_cores.live-cores-only]

  - id: idle-core-then-groups
    doc: On fewer cores the groups come into use, and must be given up too.
    knobs: {shape: [2, 2, 1, 2], multiples: [10, 6, 5, 3], dtype: int8}
    expect: {template: buildonce, tiling_data: {periodsPerSource: 0}, faults: [idle_core]}
    rows: [template.other-seed-in-buffer, ungroup_again.periods-left-over]

  # Refusals, and tuning that breaks an invariant.

  - id: too-many-elements
    knobs: {shape: [1, 1, 8192, 8192], multiples: [1, 32, 1, 1], dtype: float16}
    expect: {check: overflow}

  - id: overflow-before-the-empty-axis
    knobs: {shape: [65536, 65536, 0], multiples: [2, 2, 2], dtype: float16}
    expect: {check: overflow}

  - id: nine-axes
    knobs: {shape: [2, 2, 2, 2, 2, 2, 2, 2, 2], multiples: [2, 2, 2, 2, 2, 2, 2, 2, 2], dtype: int8}
    expect: {check: array_overrun}

  - id: queues-too-large
    knobs: {shape: [128, 64], multiples: [2, 2], dtype: float16}
    set: {buffer_parts: 1}
    expect: {check: buffers_fit}

  - id: gather-of-bytes
    knobs: {shape: [4, 3, 5], multiples: [2, 8, 30], dtype: int8}
    set: {gather_min_elem_bytes: 1}
    expect: {check: key_has_kernel}

  - id: copy-engine-taken-for-a-fill
    doc: The kernel would treat these one-element rows as a fill.
    knobs: {shape: [300, 1], multiples: [3, 9], dtype: float32}
    set: {dma_min_inner: 1}
    expect: {check: right_source}
