# yaml-language-server: $schema=../../schemas/pack.schema.json
format: 2
name: dynamic_quant
version: 1.1.0
doc: Quantizes x with a scale that it computes for each row, for each column, or for the whole tensor.
vendor_revision: CANN ops-nn at d9edb4dd9, quant/dynamic_quant
archs: [2201, 3510]

ops:
  DynamicQuant:
    inputs: [x]
    optional_inputs: [smooth_scales, group_index]
    outputs: [y, scale]
    attrs: {dst_type: 2}
  DynamicQuantV2:
    inputs: [x]
    optional_inputs: [smooth_scales, group_index]
    outputs: [y, scale, offset]
    attrs: {dst_type: 2, is_symmetrical: false, quant_mode: pertoken, dst_type_max: 0.0}

enums:
  quant_mode: [pertoken, pertensor, perchannel]

templates:
  empty: Arch 3510. x is empty, so the kernel does nothing.
  per_token_full_load: Arch 3510. A scale for each row, with whole rows in the UB.
  per_token_large_shape: Arch 3510. A scale for each row, with rows read in pieces.
  moe_full_load: Arch 3510. Like per_token_full_load, with smooth scales for each expert.
  moe_large_shape: Arch 3510. Like per_token_large_shape, with smooth scales for each expert.
  per_tensor_full_load: Arch 3510. One scale for the tensor, with whole rows in the UB.
  per_tensor_large_shape: Arch 3510. One scale for the tensor, with rows read in pieces.
  moe_per_tensor_full_load: Arch 3510. Like per_tensor_full_load, with smooth scales for each expert.
  moe_per_tensor_large_shape: Arch 3510. Like per_tensor_large_shape, with smooth scales for each expert.
  per_channel_full_load: Arch 3510. A scale for each column, with whole columns in the UB.
  per_channel_recompute: Arch 3510. Each core reads its columns twice, to find their range and then to quantize.
  per_channel_split_m: Arch 3510. Cores share each column, and combine its range through the workspace.
  a2_special_last_dim: Arch 2201. Specialized for a few rows of three common widths.
  a2_multi_row: Arch 2201. Several aligned rows per step.
  a2_double_buffer: Arch 2201. Whole rows. The next step is loaded while the current step is computed.
  a2_single_buffer: Arch 2201. One whole row at a time.
  a2_large_shape: Arch 2201. Rows read in pieces.
  a2_moe: Arch 2201. Whole rows, with smooth scales for each expert.
  a2_moe_large_shape: Arch 2201. Rows read in pieces, with smooth scales for each expert.

bugfixes:
  per_channel_full_load_wrap: The free UB space is computed as unsigned, so columns that are too long seem to fit.
  row_bytes_wrap: The byte size of a row wraps at 32 bits, so some rows of hundreds of megabytes seem to fit.
  head_rows_wrap: Rounding up the rows per core wraps at 32 bits, so the head cores get no rows.
  special_last_dim_overrun: a2_special_last_dim is selected without a check of the UB size.

structs:
  DynamicQuantTilingData:
    - &row_fields
      uint32: [coreNum, rowLen, headCoreNum, rowPerHeadCore, rowPerTailCore, multiRowNumHeadCore, multiRowNumTailCore,
               innerLoopEle, innerLoopTimes, innerLoopTail, groupNum, alignGroupNum, hasSmooth, unused, ubSize,
               sizeH, sizeX, sizeZOut, sizeCopyRow, numCopyRow, numHeadCore, numTailCore, numHeadTimes, numTailTimes,
               numLastTailRow, alignType]
    - &channel_fields
      int64: [totalBatchLen, mLen, mBlockSize, mTailBlockSize, mBlockNum, nLen, nBlockSize, nTailBlockSize, nBlockNum,
              nBaseSize, nBaseLoopNum, blockPerHead, blockPerTail, totalBlockNum,
              batchBlockSize, batchTailBlockSize, batchBlockNum]
  DynamicQuantTilingDataArch35:
    - *row_fields
    - *channel_fields
    - float32: [dstTypeMax]

stages:
  - checks
  - scheme
  - row_shares
  - arch35/by_rows
  - arch35/per_channel
  - a2/special_width
  - a2/multi_row
  - a2/by_rows
  - result
  - invariants
