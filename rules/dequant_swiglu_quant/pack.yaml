# yaml-language-server: $schema=../../schemas/pack.schema.json
format: 2
name: dequant_swiglu_quant
version: 1.1.0
doc: Dequantises x, gates one half of an axis by the other with SwiGLU, and quantises the result.
vendor_revision: CANN ops-nn at 0fa4d33bc, quant/dequant_swiglu_quant
archs: [2201, 3510]

ops:
  DequantSwigluQuant:
    inputs: [x]
    optional_inputs: [weight_scale, activation_scale, bias, quant_scale, quant_offset, group_index]
    outputs: [y, scale]
    attrs:
      activate_left: false
      quant_mode: static
      dst_type: 2
      round_mode: rint
      activate_dim: -1
      swiglu_mode: 0
      clamp_limit: 7.0
      glu_alpha: 1.702
      glu_bias: 1.0

enums:
  quant_mode: [static, dynamic]
  round_mode: [rint, round, floor, ceil, trunc]

templates:
  grouped: Arch 2201. Each step has several whole rows, and each group of rows has its own scales.
  ungrouped: Arch 2201. All rows use the same scales, and long rows are read in pieces.
  full_load: Arch 3510. Halves the last axis, with whole rows in UB.
  not_full_load: Arch 3510. Halves the last axis, and reads each row in pieces.
  not_last_axis: Arch 3510. Halves another axis, so each row is gated by another row.

bugfixes:
  output_shape_unchecked: Arch 2201 accepts outputs of any shape, so the kernel can write out of bounds.
  zero_blocks: Arch 2201 can give a plan with 0 cores, which cannot be launched.
  special_rows_overrun: The two special widths get constant row counts, even if the rows do not fit in UB.
  row_max_stride: The grouped kernel computes wrong row maxima if the width of y is an odd multiple of 32.
  static_runs_dynamic: not_last_axis has only a dynamic kernel, and static calls also get that kernel.
  swiglu_mode_ignored: ungrouped and not_last_axis accept SwiGLU variants that their kernels do not implement.
  offset_size_mismatch: ungrouped accepts a scale and an offset of different sizes, and uses the scale size for both.
  row_buffer_overrun: The UB budget of ungrouped omits the lists whose size depends on the rows per core.
  flat_group_scale: Arch 3510 reads a per-group smooth scale as per-column if the group and column counts are equal.
  pair_groups_not_full: not_full_load accepts (group, count) pairs, but its kernels read every value as a count.

structs:
  DequantSwigluQuantBaseTilingData:
    - int64: [inDimx, inDimy, outDimy, UbFactorDimx, UbFactorDimy, usedCoreNum, maxCoreNum, inGroupNum, hasBias,
              quantMode, actRight, quantScaleDtype, groupIndexDtype, needSmoothScale, biasDtype, speGroupType,
              activationScaleIsEmpty, quantIsOne, swigluMode]
    - float32: [clampLimit, gluAlpha, gluBias]
  SwiGluTilingData:
    - uint32: [is32BAligned, isDoubleBuffer]
    - uint64: [rowLen, colLen]
    - uint32: [baseRowLen, baseColLen, activateLeft, biasIsEmpty, quantScaleIsEmpty, activateScaleIsEmpty]
    - uint64: [swiColLen, perRowLen, modRowLen]
    - uint32: [usedCoreNum]
  DequantSwigluQuantV35BaseTilingData:
    - int64: [inDimx, inDimy, outDimy, UbFactorDimx, UbFactorDimy, usedCoreNum, maxCoreNum, inGroupNum, quantMode,
              actRight, dstType, roundMode, activateDim, loopTimesPerRow, tailPerRow, swiGluMode, biasMode,
              groupIndexMode, quantIsOne, speGroupType, isSpecialCoreCut]
    - float32: [clampLimit, gluAlpha, gluBias]
  DequantSwigluQuantV35NlastTilingData:
    - int64: [inDim0, inDim1, inDim2, outDim1, blockNum0, blockNum1, blockFormer0, blockFormer1, ubFormer0, ubFormer1,
              ubLoopOfFormerBlock0, ubLoopOfFormerBlock1, ubLoopOfTailBlock0, ubLoopOfTailBlock1,
              ubTailOfFormerBlock0, ubTailOfFormerBlock1, ubTailOfTailBlock0, ubTailOfTailBlock1, actRight, roundMode]

stages:
  - checks
  - template
  - grouped/checks
  - ungrouped/checks
  - arch35/checks
  - overflow
  - grouped/rows
  - ungrouped/blocks
  - ungrouped/kernel
  - arch35/group_cut
  - arch35/full_load
  - arch35/not_full_load
  - arch35/not_last_axis
  - bugfixes
  - grouped/cores
  - grouped/result
  - ungrouped/result
  - arch35/result
  - workspace
  - invariants
