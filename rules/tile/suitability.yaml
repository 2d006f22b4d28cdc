# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Determines which kernels are suitable for the call. The default kernel copies padded rows. This is slow when a row of
  x is *ragged*, which means that it is repeated and ends inside a 32-byte block. The tables here compute the boolean
  conditions of the `template` table.

params:
  scalar_above_in_elems:
    value: 256
    range: [0, 16777216]
    vendor: MIN_INPUT_ELEMS_FOR_SCALAR
    doc: An x with more elements justifies the setup cost of scalar moves. Lower uses them for smaller calls.
  scalar_min_rows_each:
    value: 256
    range: [0, 16777216]
    vendor: MIN_ROWS_PER_CORE_FOR_SCALAR
    doc: This many output rows per core justify that setup cost for any x. Lower builds seeds for less work.
  scalar_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: A gain of at least this justifies that setup cost. Lower builds seeds for less reuse.
  scalar_pairs_max_inner:
    value: 32
    range: [0, 4096]
    vendor: MODERATE_INNER_DIM_THRESHOLD
    doc: >-
      The longest even row of a small type that uses scalar moves, which then move two elements at a time. The kernel
      has a defect for such rows above 12 elements. Higher exposes more calls to it.
  scalar_pairs_max_elem_bytes:
    value: 2
    range: [0, 16]
    vendor: ELEM_BYTES_FP16
    doc: The largest element size for that limit. Higher moves even rows of wider types off the copy engine.
  scalar_bytes_max_inner:
    value: 64
    range: [0, 4096]
    vendor: LARGE_INNER_DIM_THRESHOLD
    doc: >-
      The longest row of a one-byte type with a high gain that uses scalar moves. Padding wastes the most for these
      types. The kernel supports at most 64.
  dma_min_elem_bytes:
    value: 4
    range: [1, 16]
    vendor: ELEM_BYTES_FP32
    doc: The smallest element size whose odd rows use the copy engine. Lower gives copies of fewer bytes.
  dma_min_inner:
    value: 11
    range: [1, 4096]
    vendor: MIN_INNER_DIM_FOR_DMABUILD
    doc: With at least this many elements, one copy per row is faster than one scalar move per element.
  dma_min_seed_rows:
    value: 50
    range: [1, 1048576]
    vendor: MIN_REP_INPUT_PERIOD_FOR_DMABUILD
    doc: The minimum seed rows for the copy engine. With fewer, its extra memory accesses cost more than it saves.
  few_periods_cores_each:
    value: 2
    range: [1, 1024]
    doc: With more cores per period than this, buildonce leaves cores idle, so readback is tried.
  readback_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: The minimum gain to read back rows that are too long for scalar moves. Lower reads back for less reuse.
  readback_above_inner:
    value: 12
    range: [0, 4096]
    vendor: MIN_INNER_DIM_FOR_READBACK
    doc: Readback needs a row longer than this. For shorter rows, the cost of starting each copy is too high.
  readback_max_inner_bytes:
    value: 256
    range: [0, 1048576]
    vendor: SMALL_TEMPLATE_BYTES
    doc: Up to this row size, padded copies waste so much that readback is faster at any output size.
  readback_min_out_bytes:
    value: 65536
    range: [0, 1073741824]
    vendor: LARGE_OUTPUT_BYTES_THRESHOLD
    doc: Longer rows are read back only from this output size, where the second pass is a small part of the cost.
  late_build_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: A call that would get the default kernel gets buildonce if some axis has at least this gain.
  late_build_max_inner:
    value: 12
    range: [0, 4096]
    vendor: MIN_INNER_DIM_FOR_READBACK
    doc: The longest row for this late selection of buildonce. Higher gives fewer calls the default kernel.
  late_build_wide_type_max_inner:
    value: 64
    range: [0, 4096]
    vendor: LARGE_INNER_DIM_THRESHOLD
    doc: The same limit for a wide type. Higher replaces more padded copies with scalar moves.

steps:
  - table: shares_copies
    doc: Whether the copies within a row are distributed, because there are fewer rows than cores.
    hit: any
    rows:
      - {id: too-few-rows, when: {rows: "< row_cores", inner_copies: "> 1", inner_padded: "<= buffer_elems"}}

  - let:
      rows_each: ceil_div(rows, row_cores)
      odd_inner: inner % 2 == 1

  - table: ragged
    doc: Whether padded copies are inefficient, and a whole output row fits in a queue.
    hit: any
    rows:
      - id: repeated-and-unaligned
        when: {shares_copies: false, inner: "!= inner_padded", inner_copies: "> 1", row: "<= buffer_elems"}

  - table: enough_work
    doc: Whether there is enough work to justify the setup cost of scalar moves.
    hit: any
    when: {ragged: true}
    rows:
      - {id: large-input,   when: {in_elems: "> scalar_above_in_elems"}}
      - {id: many-rows,     when: {rows_each: ">= scalar_min_rows_each"}}
      - {id: strong-repeat, when: {repeat.gain: ">= scalar_min_gain", in_elems: "> 1"}}

  - table: scalar_suits
    doc: Whether scalar moves are the best way to build the ragged rows.
    hit: any
    when: {enough_work: true}
    rows:
      - id: narrow
        when: {narrow: true}
      - id: pairs
        when:
          repeat.fits_buffer: true
          elem_bytes: "<= scalar_pairs_max_elem_bytes"
          inner: "<= scalar_pairs_max_inner"
          odd_inner: false
      - id: bytes
        when:
          repeat.fits_buffer: true
          elem_bytes: 1
          inner: "<= scalar_bytes_max_inner"
          repeat.gain: ">= scalar_min_gain"

  - doc: What each kernel would keep in the UB, and how the periods would be distributed to the cores.
    let:
      can_build: scalar_suits and repeat.fits_buffer
      padded_seed: repeat.seed * inner_padded
      padded_row: inner_padded * inner_copies
      few_periods: row_cores // few_periods_cores_each
      seed_rows_each: ceil_div(repeat.periods * repeat.seed, row_cores)
      adjacent_rows: dim(merged.shape, -2, 0)

  - doc: A gather writes at least one 256-byte register, and needs a 4-byte offset for each element of a row.
    let:
      register_elems: 128 if elem_bytes == 2 else 64
      gather_row: align_up(row, block_elems) if row > register_elems else register_elems
      offset_bytes: 4 * align_up(row, 8)
      gather_offsets: align_up(ceil_div(offset_bytes, elem_bytes), block_elems)
      gather_elems: max(gather_offsets + repeat.seed * gather_row, padded_seed)

  - table: dma_suits
    doc: Odd rows of a wide type cannot be moved in pairs, so long seeds of such rows use the copy engine.
    hit: any
    when: {can_build: true}
    rows:
      - id: long-odd-seed
        when:
          elem_bytes: ">= dma_min_elem_bytes"
          odd_inner: true
          inner: ">= dma_min_inner"
          repeat.seed: ">= dma_min_seed_rows"
          padded_seed: "<= buffer_elems"

  - search: shortest
    doc: A readback seed need not fit in the rows of one core. If no repeat was found, the shortest seed is used.
    when: {ragged: true, scalar_suits: false, repeat.found: false}
    in: repeats
    pick: {min: seed}

  - table: readback_repeat
    rows:
      - {id: own,      when: {repeat.found: true}, then: {any_repeat: repeat}}
      - {id: shortest, then: {any_repeat: shortest}}

  - table: readback_suits
    doc: Whether rows that are unsuitable for scalar moves repeat often enough to be written once and read back.
    hit: any
    when: {ragged: true, scalar_suits: false, inner: "> readback_above_inner", padded_row: "<= buffer_elems"}
    rows:
      - {id: short-rows,   when: {any_repeat.gain: ">= readback_min_gain", inner_bytes: "<= readback_max_inner_bytes"}}
      - {id: large-output, when: {any_repeat.gain: ">= readback_min_gain", out_bytes: ">= readback_min_out_bytes"}}

  - table: late_build_suits
    doc: Whether the rows are short enough to search for another seed to build.
    hit: any
    when: {ragged: true, can_build: false}
    rows:
      - {id: few-elements, when: {inner: "<= late_build_max_inner"}}
      - {id: wide-type,    when: {inner: "<= late_build_wide_type_max_inner", elem_bytes: ">= wide_type_min_bytes"}}

  - search: late_repeat
    doc: The shortest seed with a high gain that fits in a queue. It need not fit in the rows of one core.
    when: {late_build_suits: true}
    in: repeats
    where: {gain: ">= late_build_min_gain", fits_buffer: true, periods: ">= 1"}
    pick: {min: seed}
