# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Which kernels suit the call. The default one copies padded rows, which is slow when a row of x is *ragged*: it is
  repeated, and ends inside a 32-byte block. Each table here answers one yes-or-no question for the `template` table.

params:
  scalar_above_in_elems:
    value: 256
    range: [0, 16777216]
    vendor: MIN_INPUT_ELEMS_FOR_SCALAR
    doc: An x larger than this repays the set-up of scalar moves. Lower takes smaller calls from the default kernel.
  scalar_min_rows_each:
    value: 256
    range: [0, 16777216]
    vendor: MIN_ROWS_PER_CORE_FOR_SCALAR
    doc: This many output rows a core repay that set-up, however small x is. Lower builds seeds for less work.
  scalar_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: A seed that is written this often repays that set-up. Lower builds seeds for less reuse.
  scalar_pairs_max_inner:
    value: 32
    range: [0, 4096]
    vendor: MODERATE_INNER_DIM_THRESHOLD
    doc: Even rows of small types move two elements at a time, so scalar moves pay up to this longer row.
  scalar_pairs_max_elem_bytes:
    value: 2
    range: [0, 16]
    vendor: ELEM_BYTES_FP16
    doc: The widest type that gets that longer limit. Higher takes even rows of wider types from the copy engine.
  scalar_bytes_max_inner:
    value: 64
    range: [0, 4096]
    vendor: LARGE_INNER_DIM_THRESHOLD
    doc: For one-byte types with a strong repeat, scalar moves pay up to this row, as padding wastes the most there.
  dma_min_elem_bytes:
    value: 4
    range: [1, 16]
    vendor: ELEM_BYTES_FP32
    doc: The narrowest type whose odd rows go to the copy engine. Lower starts copies for fewer bytes each.
  dma_min_inner:
    value: 11
    range: [1, 4096]
    vendor: MIN_INNER_DIM_FOR_DMABUILD
    doc: From this many elements, one copy a row is cheaper than a scalar move for each element.
  dma_min_seed_rows:
    value: 50
    range: [1, 1048576]
    vendor: MIN_REP_INPUT_PERIOD_FOR_DMABUILD
    doc: A seed needs this many rows before the copy engine makes up for its extra trips to memory.
  few_periods_cores_each:
    value: 2
    range: [1, 1024]
    doc: When this many cores would have to share a period, buildonce idles them and readback is tried.
  readback_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: Rows too wide for scalar moves are read back from this gain on. Lower reads back for less reuse.
  readback_above_inner:
    value: 12
    range: [0, 4096]
    vendor: MIN_INNER_DIM_FOR_READBACK
    doc: A row must be longer than this for its copies to outweigh the cost of starting them.
  readback_max_inner_bytes:
    value: 256
    range: [0, 1048576]
    vendor: SMALL_TEMPLATE_BYTES
    doc: Up to this width, padded copies waste enough that reading back pays at any output size.
  readback_min_out_bytes:
    value: 65536
    range: [0, 1073741824]
    vendor: LARGE_OUTPUT_BYTES_THRESHOLD
    doc: Wider rows are read back only from this output size, where the second pass is spread thin.
  late_build_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: A call that would get the default kernel builds once after all, if some axis has this much gain.
  late_build_max_inner:
    value: 12
    range: [0, 4096]
    vendor: MIN_INNER_DIM_FOR_READBACK
    doc: The longest row for that second chance. Higher takes more calls from the default kernel.
  late_build_wide_type_max_inner:
    value: 64
    range: [0, 4096]
    vendor: LARGE_INNER_DIM_THRESHOLD
    doc: The longest row of a wide type for that second chance. Higher swaps more padded copies for scalar moves.

steps:
  - table: shares_copies
    doc: Whether the cores share out the copies within a row, because there are too few rows to go round.
    hit: any
    rows:
      - {id: too-few-rows, when: {rows: "< row_cores", inner_copies: "> 1", inner_padded: "<= buffer_elems"}}

  - let:
      rows_each: ceil_div(rows, row_cores)
      odd_inner: inner % 2 == 1

  - table: ragged
    doc: Whether padded copies would be wasteful, and a whole output row fits the buffer instead.
    hit: any
    rows:
      - id: repeated-and-unaligned
        when: {shares_copies: false, inner: "!= inner_padded", inner_copies: "> 1", row: "<= buffer_elems"}

  - table: enough_work
    doc: Whether the scalar path repays its set-up.
    hit: any
    when: {ragged: true}
    rows:
      - {id: large-input,   when: {in_elems: "> scalar_above_in_elems"}}
      - {id: many-rows,     when: {rows_each: ">= scalar_min_rows_each"}}
      - {id: strong-repeat, when: {repeat.gain: ">= scalar_min_gain", in_elems: "> 1"}}

  - table: scalar_suits
    doc: Whether ragged rows are best assembled one element at a time.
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

  - doc: What each kernel would keep in the buffer, and how the periods would spread over the cores.
    let:
      can_build: scalar_suits and repeat.fits_buffer
      padded_seed: repeat.seed * inner_padded
      padded_row: inner_padded * inner_copies
      few_periods: row_cores // few_periods_cores_each
      seed_rows_each: ceil_div(repeat.periods * repeat.seed, row_cores)
      adjacent_rows: dim(merged.shape, -2, 0)

  - doc: A gather writes at least a register of 256 bytes, and needs an offset of 4 bytes for each element of a row.
    let:
      register_elems: 128 if elem_bytes == 2 else 64
      gather_row: align_up(row, block_elems) if row > register_elems else register_elems
      offset_bytes: 4 * align_up(row, 8)
      gather_offsets: align_up(ceil_div(offset_bytes, elem_bytes), block_elems)
      gather_elems: max(gather_offsets + repeat.seed * gather_row, padded_seed)

  - table: dma_suits
    doc: Odd rows of a wide type cannot move in pairs, so long seeds of them go to the copy engine.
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
    doc: Readback needs no seed to fit a core's share, so without a repeat it takes the shortest seed of all.
    when: {ragged: true, scalar_suits: false, repeat.found: false}
    in: repeats
    pick: {min: seed}

  - table: readback_repeat
    rows:
      - {id: own,      when: {repeat.found: true}, then: {any_repeat: repeat}}
      - {id: shortest, then: {any_repeat: shortest}}

  - table: readback_suits
    doc: Whether rows that scalar moves do not suit repeat often enough to be written once and read back.
    hit: any
    when: {ragged: true, scalar_suits: false, inner: "> readback_above_inner", padded_row: "<= buffer_elems"}
    rows:
      - {id: short-rows,   when: {any_repeat.gain: ">= readback_min_gain", inner_bytes: "<= readback_max_inner_bytes"}}
      - {id: large-output, when: {any_repeat.gain: ">= readback_min_gain", out_bytes: ">= readback_min_out_bytes"}}

  - table: late_build_suits
    doc: Whether the rows are short enough to look for another seed to build.
    hit: any
    when: {ragged: true, can_build: false}
    rows:
      - {id: few-elements, when: {inner: "<= late_build_max_inner"}}
      - {id: wide-type,    when: {inner: "<= late_build_wide_type_max_inner", elem_bytes: ">= wide_type_min_bytes"}}

  - search: late_repeat
    doc: The shortest strong seed that fits the buffer, whether or not it fits a core's share.
    when: {late_build_suits: true}
    in: repeats
    where: {gain: ">= late_build_min_gain", fits_buffer: true, periods: ">= 1"}
    pick: {min: seed}
