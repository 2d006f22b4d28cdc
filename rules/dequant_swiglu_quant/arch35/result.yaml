# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 3510. The keys and the tiling data.

when: {template: [full_load, not_full_load, not_last_axis]}

steps:
  - key: full_load_key
    when: {template: full_load}
    arch: 3510
    fields:
      has_groups: 1
      quant_scale.given: 10
      has_activation_scale: 100
      bias_dtype: {weight: 1000, codes: &bias_digit {none: 0, int32: 1, float32: 2, float16: 3, bfloat16: 4}}
      is_static: 10000

  - key: static_pieces_key
    when: {template: not_full_load, is_static: true}
    arch: 3510
    base: 1000000
    fields:
      has_groups: 1
      quant_offset.given: 10
      quant_scale.given: 100
      has_activation_scale: 1000
      has_bias: 10000

  - key: dynamic_pieces_key
    when: {template: not_full_load, is_static: false}
    arch: 3510
    base: 1100000
    fields:
      has_groups: 1
      quant_scale.given: 100
      has_activation_scale: 1000
      bias_dtype: {weight: 10000, codes: *bias_digit}

  - key: not_last_axis_key
    when: {template: not_last_axis}
    arch: 3510
    base: 100000
    fields:
      quant_scale.given: 10
      has_activation_scale: 100
      bias_dtype: {weight: 1000, codes: *bias_digit}

  - when: {template: [full_load, not_full_load]}
    steps:
      - table: bias_mode
        doc: The struct and the key use different codes for the float dtypes.
        rows:
          - {id: none,  when: {bias_dtype: none},     then: {bias_mode: 0}}
          - {id: int32, when: {bias_dtype: int32},    then: {bias_mode: 1}}
          - {id: bf16,  when: {bias_dtype: bfloat16}, then: {bias_mode: 2}}
          - {id: fp16,  when: {bias_dtype: float16},  then: {bias_mode: 3}}
          - {id: fp32,  then: {bias_mode: 4}}

      - table: scale_per_column
        hit: any
        when: {quant_scale.given: true}
        rows:
          - {id: for-each-group, when: {has_groups: true, quant_scale_dims: [groups, out_width]}}
          - {id: for-all-rows,   when: {has_groups: false, quant_scale.size: out_width}}

      - tiling_data: DequantSwigluQuantV35BaseTilingData
        fields:
          inDimx: rows
          inDimy: width
          outDimy: out_width
          UbFactorDimx: step_rows
          UbFactorDimy: step_width
          usedCoreNum: block_dim
          inGroupNum: groups
          quantMode: not is_static
          actRight: not activate_left
          dstType: dst_type
          roundMode: code(round_mode)
          activateDim: axis
          swiGluMode: swiglu_mode
          biasMode: bias_mode
          groupIndexMode: bits(group_index.dtype) // 32
          quantIsOne: not scale_per_column
          speGroupType: pairs
          isSpecialCoreCut: whole_groups
          clampLimit: clamp_limit
          gluAlpha: glu_alpha
          gluBias: glu_bias
      - tiling_data: DequantSwigluQuantV35BaseTilingData
        when: {template: full_load}
        fields: {maxCoreNum: block_dim}
      - tiling_data: DequantSwigluQuantV35BaseTilingData
        when: {template: not_full_load}
        fields: {maxCoreNum: cores, loopTimesPerRow: pieces, tailPerRow: tail_width}

  - tiling_data: DequantSwigluQuantV35NlastTilingData
    when: {template: not_last_axis}
    fields:
      inDim0: slabs
      inDim1: 2 * slab_rows
      inDim2: step_width
      outDim1: slab_rows
      blockNum0: slab_blocks
      blockNum1: row_blocks
      blockFormer0: block_slabs
      blockFormer1: block_rows
      ubFormer0: step_slabs
      ubFormer1: step_rows
      ubLoopOfFormerBlock0: ceil_div(block_slabs, step_slabs)
      ubLoopOfFormerBlock1: ceil_div(block_rows, step_rows)
      ubLoopOfTailBlock0: ceil_div(tail_slabs, step_slabs)
      ubLoopOfTailBlock1: ceil_div(tail_rows, step_rows)
      ubTailOfFormerBlock0: last_piece(block_slabs, step_slabs)
      ubTailOfFormerBlock1: last_piece(block_rows, step_rows)
      ubTailOfTailBlock0: last_piece(tail_slabs, step_slabs)
      ubTailOfTailBlock1: last_piece(tail_rows, step_rows)
      actRight: not activate_left
      roundMode: code(round_mode)
