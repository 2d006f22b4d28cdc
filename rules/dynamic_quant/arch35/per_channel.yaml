# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: >-
  Arch 3510, per channel. x is a batch of matrices with columns of length `column`. The work is split into blocks of
  `width` columns. A whole block stays in the UB if it fits.

when: {scheme: by_columns}

params:
  channel_reserved_bytes:
    value: 8192
    range: [0, 65536]
    vendor: RESERVED_LENGTH
    doc: The UB bytes that the per-channel kernels reserve. Lower keeps longer columns whole.
  width_unit:
    value: 64
    range: [16, 1024]
    vendor: PER_CHANNEL_N_BASE_SIZE
    doc: >-
      The width of a block is a multiple of this; 64 floats fill a register. The kernels need a multiple of 32, or of 64
      for int4. Higher gives fewer blocks.
  max_width_units:
    value: 16
    range: [1, 64]
    vendor: nMaxLoopNum
    doc: The maximum block width, in units of `width_unit`. Higher gives longer copies and fewer blocks to distribute.
  channel_elem_bytes:
    value: 6
    range: [1, 256]
    doc: >-
      The budget in bytes per element of a block, for input and output, double buffered. Lower keeps longer columns
      whole.
  channel_smooth_bytes:
    value: 4
    range: [0, 64]
    doc: The budget in bytes per row for a smooth scale, even if the call has none. Lower keeps longer columns whole.
  whole_column_bytes:
    value: 16
    range: [0, 256]
    doc: >-
      The budget in bytes for the scale and offset of a whole column. Lower fits wider blocks, and can cause an overrun.
  cut_column_bytes:
    value: 32
    range: [0, 256]
    doc: The budget in bytes for the range, scale and offset of a column read in pieces. Lower gives longer pieces.

steps:
  - let:
      batch: prod(x.shape[:-2])
      column: x.shape[-2]
      room_bytes: platform.ub_bytes - channel_reserved_bytes

  - fit: int64
    doc: The tiling multiplies these in 64 bits.
    values: [batch * row]

  - candidates: widths
    doc: The widths that a block may have, narrowest first.
    for: {units: "range(1, max_width_units + 1)"}
    let:
      width: units * width_unit
      narrower: width - width_unit
      blocks: ceil_div(row, width)
      jobs: blocks * batch
      last_fill: last_piece(row, width) / width
      spare_bytes: room_bytes - whole_column_bytes * width - channel_smooth_bytes * column
      longest_column:
        bugfix: per_channel_full_load_wrap
        fixed: spare_bytes // (channel_elem_bytes * width)
        vendor: udiv64(spare_bytes, channel_elem_bytes * width)

  - search: whole_columns
    doc: The widest block whose columns fit in the UB, but not wider than x needs.
    in: widths
    while: {narrower: "< row", longest_column: ">= column"}
    pick: last

  - search: fullest
    doc: Among the widths that give every core a block, the one whose last block is the fullest.
    when: {whole_columns.found: false}
    in: widths
    while: {jobs: ">= cores"}
    pick: {max: last_fill, ties: last}

  - table: channel_template
    doc: Cores that share a column must start together. They combine their results in one workspace slot per column.
    rows:
      - id: columns-fit
        when: {whole_columns.found: true}
        then:
          template: per_channel_full_load
          width_units: whole_columns.units
          schedule_mode: 0
          exchanged_floats: cores
      - id: block-for-every-core
        when: {fullest.found: true}
        then: {template: per_channel_recompute, width_units: fullest.units, schedule_mode: 0, exchanged_floats: cores}
      - id: too-few-blocks
        then: {template: per_channel_split_m, width_units: 1, schedule_mode: 1, exchanged_floats: batch * row}

  - let:
      width: width_units * width_unit
      width_blocks: ceil_div(row, width)
      longest_piece: (room_bytes - cut_column_bytes * width) // (channel_elem_bytes * width + channel_smooth_bytes)

  - check: buffer_too_small
    doc: Not even one row of a block fits in the UB, so the vendor's plan would be invalid.
    when: {template: not per_channel_full_load}
    require: {longest_piece: "> 0"}

  - table: channel_blocks
    doc: How the columns and the batch are split, and the resulting number of blocks.
    rows:
      - id: full-load
        when: {template: per_channel_full_load}
        then:
          column_piece: 0
          column_pieces: 1
          batch_piece: >-
            max(1, udiv64(room_bytes - channel_smooth_bytes * column,
            width * (channel_elem_bytes * column + whole_column_bytes)))
          batch_pieces: ceil_div(batch, batch_piece)
          last_batch_piece: last_piece(batch, batch_piece)
          total_blocks: batch_pieces * width_blocks
      - id: recompute
        when: {template: per_channel_recompute}
        then:
          column_piece: longest_piece
          column_pieces: ceil_div(column, column_piece)
          batch_piece: batch
          batch_pieces: 1
          last_batch_piece: 1
          total_blocks: batch * width_blocks
      - id: split-m
        then:
          column_piece: longest_piece
          column_pieces: ceil_div(column, column_piece)
          batch_piece: 1
          batch_pieces: batch
          last_batch_piece: 1
          total_blocks: batch * width_blocks * column_pieces

  - doc: Every core is started. The first `head_cores` cores get one block more than the others.
    let:
      block_dim: cores
      double_buffer: true
      head_blocks: ceil_div(total_blocks, cores)
      head_cores: total_blocks - cores * (head_blocks - 1)
      last_column_piece: column - column_piece * (column_pieces - 1)
      last_width: row - width * (width_blocks - 1)

  - tiling_data: DynamicQuantTilingDataArch35
    fields:
      coreNum: block_dim
      headCoreNum: head_cores
      hasSmooth: smooth
      totalBatchLen: batch
      mLen: column
      mBlockSize: column_piece
      mTailBlockSize: last_column_piece
      mBlockNum: column_pieces
      nLen: row
      nBlockSize: width
      nTailBlockSize: last_width
      nBlockNum: width_blocks
      nBaseSize: width_unit
      nBaseLoopNum: width_units
      blockPerHead: head_blocks
      blockPerTail: head_blocks - 1
      totalBlockNum: total_blocks
      batchBlockSize: batch_piece
      batchTailBlockSize: last_batch_piece
      batchBlockNum: batch_pieces
      dstTypeMax: dst_max
