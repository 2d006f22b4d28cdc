# yaml-language-server: $schema=../../schemas/examples.schema.json
doc: Calls with their expected plans. `rows` lists the table rows that an example demonstrates.

examples:
  # Arch 3510, by rows.

  - id: per-token
    doc: A row fits twice, so the kernel is double buffered.
    knobs: {tokens: 4096, hidden: 7168}
    expect:
      template: per_token_full_load
      tiling_key: 65
      block_dim: 64
      workspace: 16777472
      tiling_data: {rowPerHeadCore: 64, multiRowNumHeadCore: 1}
    rows: [dst_dtype.int8, scale_shape.per-row, scheme.arch35, row_cores.arch35, buffering.fits-twice,
           row_template.token, row_queues.rows]

  - id: per-token-single-buffer
    doc: A row fits once.
    knobs: {tokens: 100, hidden: 16384, out_dtype: int4}
    expect:
      template: per_token_full_load
      tiling_key: 64
      block_dim: 64
      tiling_data: {rowPerHeadCore: 2, multiRowNumHeadCore: 1}
    rows: [dst_dtype.int4, buffering.fits-once]

  - id: per-token-pieces
    knobs: {tokens: 8, hidden: 65536, out_dtype: hifloat8}
    expect:
      template: per_token_large_shape
      tiling_key: 67
      block_dim: 8
      tiling_data: {innerLoopEle: 31488, innerLoopTimes: 2, innerLoopTail: 2560}
    rows: [dst_dtype.hifloat8, buffering.row-too-long, row_template.token-large, row_queues.pieces]

  - id: experts
    knobs: {tokens: 1000, hidden: 2048, experts: 8, out_dtype: float8_e5m2}
    expect:
      template: moe_full_load
      tiling_key: 101
      block_dim: 64
      tiling_data: {groupNum: 8, rowPerHeadCore: 16, multiRowNumHeadCore: 4}
    rows: [dst_dtype.e5m2, row_template.moe]

  - id: experts-pieces
    doc: Smooth scales make the pieces shorter.
    knobs: {tokens: 8, hidden: 65536, experts: 8, out_dtype: float8_e4m3fn}
    expect:
      template: moe_large_shape
      tiling_key: 103
      block_dim: 8
      tiling_data: {innerLoopEle: 20992, innerLoopTimes: 3, innerLoopTail: 2560}
    rows: [dst_dtype.e4m3, row_template.moe-large]

  - id: per-tensor
    doc: In an asymmetric call, each core has two floats in the workspace.
    knobs: {tokens: 4096, hidden: 1024, symmetric: false, quant_mode: pertensor}
    expect: {template: per_tensor_full_load, tiling_key: 9, block_dim: 64, workspace: 16777728, schedule_mode: 1}
    rows: [scale_shape.per-tensor, row_template.tensor, row_queues.tensor-rows]

  - id: per-tensor-pieces
    knobs: {tokens: 8, hidden: 65536, quant_mode: pertensor}
    expect:
      template: per_tensor_large_shape
      tiling_key: 75
      block_dim: 8
      tiling_data: {innerLoopEle: 31488, innerLoopTimes: 2, innerLoopTail: 2560}
    rows: [row_template.tensor-large, row_queues.tensor-pieces]

  - id: per-tensor-experts
    knobs: {tokens: 1000, hidden: 2048, experts: 8, quant_mode: pertensor}
    expect: {template: moe_per_tensor_full_load, tiling_key: 117, block_dim: 64, tiling_data: {groupNum: 8}}
    rows: [row_template.moe-tensor]

  - id: per-tensor-experts-pieces
    knobs: {tokens: 8, hidden: 65536, experts: 8, quant_mode: pertensor}
    expect:
      template: moe_per_tensor_large_shape
      tiling_key: 119
      block_dim: 8
      tiling_data: {innerLoopEle: 20992, innerLoopTimes: 3, innerLoopTail: 2560}
    rows: [row_template.moe-tensor-large]

  - id: empty
    knobs: {tokens: 0, hidden: 7168}
    expect: {template: empty, tiling_key: 12, block_dim: 1, workspace: 16777216}
    rows: [scheme.empty]

  # Arch 3510, per channel.

  - id: short-columns
    doc: Columns of 128 fit in blocks 256 wide.
    knobs: {tokens: 128, hidden: 7168, quant_mode: perchannel}
    expect:
      template: per_channel_full_load
      tiling_key: 79
      block_dim: 64
      tiling_data: {nBlockSize: 256, nBlockNum: 28}
    rows: [scale_shape.per-column, scheme.per-channel, channel_template.columns-fit, channel_blocks.full-load]

  - id: long-columns
    doc: The columns do not fit, but there is a block for every core.
    knobs: {tokens: 4096, hidden: 7168, quant_mode: perchannel}
    expect:
      template: per_channel_recompute
      tiling_key: 81
      block_dim: 64
      tiling_data: {nBlockSize: 64, mBlockSize: 628, mBlockNum: 7}
    rows: [channel_template.block-for-every-core, channel_blocks.recompute]

  - id: few-long-columns
    doc: Four blocks would leave 60 cores idle, so cores share each column.
    knobs: {tokens: 4096, hidden: 256, quant_mode: perchannel}
    expect:
      template: per_channel_split_m
      tiling_key: 83
      block_dim: 64
      workspace: 16778240
      schedule_mode: 1
      tiling_data: {mBlockSize: 628, mBlockNum: 7, totalBlockNum: 28}
    rows: [channel_template.too-few-blocks, channel_blocks.split-m]

  # Arch 2201.

  - id: a2-special-width
    knobs: {tokens: 101, hidden: 4096}
    platform: Ascend910B1
    expect:
      template: a2_special_last_dim
      tiling_key: 100
      block_dim: 26
      tiling_data: {rowPerHeadCore: 4, rowPerTailCore: 1}
    rows: [scheme.special-width, a2_key.special]

  - id: a2-aligned-rows
    knobs: {tokens: 4096, hidden: 7168}
    platform: Ascend910B1
    expect:
      template: a2_multi_row
      tiling_key: 10
      block_dim: 48
      tiling_data: {rowPerHeadCore: 86, multiRowNumHeadCore: 2}
    rows: [scheme.aligned-rows, a2_key.multi-row]

  - id: a2-ragged-rows
    doc: The row length is not a multiple of 8.
    knobs: {tokens: 4096, hidden: 1001}
    platform: Ascend910B1
    expect:
      template: a2_double_buffer
      tiling_key: 2
      block_dim: 48
      tiling_data: {rowPerHeadCore: 86, multiRowNumHeadCore: 17}
    rows: [scheme.otherwise, row_cores.a2, a2_pieces.row-fits, a2_template.fits-twice, a2_key.double-bf16,
           a2_buffers.rows]

  - id: a2-ragged-rows-fp16
    knobs: {tokens: 4096, hidden: 1001, dtype: float16}
    platform: Ascend910B1
    expect: {template: a2_double_buffer, tiling_key: 3, block_dim: 48}
    rows: [a2_key.double-fp16]

  - id: a2-row-fits-once
    knobs: {tokens: 4096, hidden: 17000}
    platform: Ascend910B1
    expect:
      template: a2_single_buffer
      tiling_key: 0
      block_dim: 48
      tiling_data: {rowPerHeadCore: 86, multiRowNumHeadCore: 1}
    rows: [a2_template.fits-once, a2_key.single-bf16]

  - id: a2-row-fits-once-fp16
    knobs: {tokens: 4096, hidden: 17000, dtype: float16}
    platform: Ascend910B1
    expect: {template: a2_single_buffer, tiling_key: 1, block_dim: 48}
    rows: [a2_key.single-fp16]

  - id: a2-pieces
    knobs: {tokens: 8, hidden: 65536}
    platform: Ascend910B1
    expect:
      template: a2_large_shape
      tiling_key: 6
      block_dim: 8
      tiling_data: {innerLoopEle: 10240, innerLoopTimes: 6, innerLoopTail: 4096}
    rows: [a2_pieces.row-too-long, a2_template.large, a2_key.large, a2_buffers.pieces]

  - id: a2-experts
    knobs: {tokens: 1000, hidden: 2048, experts: 5}
    platform: Ascend910B1
    expect: {template: a2_moe, tiling_key: 7, block_dim: 48, tiling_data: {groupNum: 5, alignGroupNum: 8}}
    rows: [a2_template.moe, a2_key.moe]

  - id: a2-experts-pieces
    knobs: {tokens: 8, hidden: 65536, experts: 5}
    platform: Ascend910B1
    expect:
      template: a2_moe_large_shape
      tiling_key: 8
      block_dim: 8
      tiling_data: {innerLoopEle: 10240, innerLoopTimes: 6, innerLoopTail: 4096}
    rows: [a2_template.moe-large, a2_key.moe-large, a2_buffers.moe-pieces]

  # Each fault, first with the vendor's plan and then with the bugfix.

  - id: per-channel-full-load-wrap-vendor
    knobs: {tokens: 61185, hidden: 1, quant_mode: perchannel}
    vendor: true
    expect:
      template: per_channel_full_load
      tiling_key: 79
      block_dim: 64
      tiling_data: {mTailBlockSize: 61185}
      faults: [per_channel_full_load_wrap]

  - id: per-channel-full-load-wrap
    knobs: {tokens: 61185, hidden: 1, quant_mode: perchannel}
    expect: {template: per_channel_split_m, tiling_data: {mBlockSize: 628}, faults: [per_channel_full_load_wrap]}

  - id: row-bytes-wrap-vendor
    knobs: {tokens: 1, hidden: 390451569}
    platform: Ascend910B1
    vendor: true
    expect:
      template: a2_single_buffer
      tiling_key: 0
      block_dim: 1
      tiling_data: {innerLoopEle: 0}
      faults: [row_bytes_wrap]

  - id: row-bytes-wrap
    knobs: {tokens: 1, hidden: 390451569}
    platform: Ascend910B1
    expect: {template: a2_large_shape, tiling_data: {innerLoopEle: 10240}, faults: [row_bytes_wrap]}

  - id: head-rows-wrap-vendor
    knobs: {tokens: 4294967249, hidden: 1}
    platform: Ascend910B1
    vendor: true
    expect:
      template: a2_double_buffer
      tiling_key: 2
      block_dim: 48
      tiling_data: {rowPerHeadCore: 0, rowPerTailCore: 89478484}
      faults: [head_rows_wrap]

  - id: head-rows-wrap
    knobs: {tokens: 4294967249, hidden: 1}
    platform: Ascend910B1
    expect: {tiling_data: {rowPerHeadCore: 89478485, rowPerTailCore: 89478484}, faults: [head_rows_wrap]}

  - id: special-last-dim-overrun-vendor
    knobs: {tokens: 4, hidden: 4096, ub_bytes: 131072}
    platform: Ascend910B1
    vendor: true
    expect:
      template: a2_special_last_dim
      tiling_key: 100
      block_dim: 1
      tiling_data: {multiRowNumHeadCore: 4}
      faults: [special_last_dim_overrun]

  - id: special-last-dim-overrun
    knobs: {tokens: 4, hidden: 4096, ub_bytes: 131072}
    platform: Ascend910B1
    expect: {template: a2_multi_row, block_dim: 2, faults: [special_last_dim_overrun]}

  # Rejected calls, and param values that violate an invariant.

  - id: unknown-dst-type
    case:
      op: DynamicQuant
      platform: Ascend950PR_9589
      inputs: {x: {dtype: float16, shape: [4, 64]}}
      outputs: {y: {dtype: int8, shape: [4, 64]}, scale: {dtype: float32, shape: [4]}}
      attrs: {dst_type: 3}
    expect: {check: dst_type_mismatch}
    rows: [dst_dtype.unsupported]

  - id: odd-int4-row
    knobs: {hidden: 7, out_dtype: int4}
    expect: {check: int4_odd_last_dim}

  - id: too-many-experts
    knobs: {experts: 1025}
    expect: {check: group_count}

  - id: pieces-too-long
    doc: A piece would have 62,976 elements, and each uses 6 bytes.
    knobs: {tokens: 8, hidden: 65536}
    set: {piece_elem_bytes: 4}
    expect: {check: buffers_fit}

  - id: too-many-scales
    doc: A step would have 255 rows.
    knobs: {tokens: 4096, hidden: 64}
    platform: Ascend910B1
    set: {multi_row_min_row: 64}
    expect: {check: scales_fit}

  - id: multi-row-unaligned
    doc: The second row of a step would start 4,004 bytes after the first.
    knobs: {tokens: 4096, hidden: 1001}
    platform: Ascend910B1
    set: {multi_row_row_unit: 1}
    expect: {check: blocks_aligned}

  - id: multi-row-shorter-than-vector
    knobs: {tokens: 8, hidden: 56}
    platform: Ascend910B1
    set: {multi_row_min_row: 8}
    expect: {check: row_fills_vector}

  - id: multi-row-too-many-repeats
    doc: A row of 17,408 elements needs 272 repeats.
    knobs: {tokens: 4096, hidden: 17408}
    platform: Ascend910B1
    set: {multi_row_max_row: 65536}
    expect: {check: repeats_fit}

  - id: too-many-rows-per-step
    knobs: {tokens: 65536, hidden: 16}
    set: {max_rows_per_step: 256}
    expect: {check: repeats_fit}

  - id: piece-unaligned
    doc: A piece would have 31,400 elements.
    knobs: {tokens: 8, hidden: 65536}
    set: {piece_unit: 100}
    expect: {check: blocks_aligned}

  - id: piece-length-wraps
    doc: A piece of 35,968 elements fits in the UB, but its 71,936 bytes do not fit in 16 bits.
    knobs: {tokens: 8, hidden: 65536}
    set: {piece_elem_bytes: 7}
    expect: {check: copy_length_fits}

  - id: group-index-length-wraps
    knobs: {tokens: 1000, hidden: 2048, experts: 16384}
    platform: Ascend910B1
    set: {max_experts: 16384}
    expect: {check: copy_length_fits}

  - id: column-block-unaligned
    doc: The kernel would pad each row of 48 bytes to 64 bytes.
    knobs: {tokens: 4096, hidden: 256, quant_mode: perchannel}
    set: {width_unit: 48}
    expect: {check: blocks_aligned}

  - id: workspace-too-small
    knobs: {tokens: 4096, hidden: 1024, quant_mode: pertensor}
    set: {system_workspace_bytes: 16777215}
    expect: {check: workspace_fits}
