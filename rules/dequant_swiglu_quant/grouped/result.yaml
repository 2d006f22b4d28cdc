# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, with groups. The key and the tiling data.

when: {template: grouped}

steps:
  - key: grouped_key
    arch: 2201
    base: 100000000
    fields:
      quant_scale.dtype: {weight: 100, codes: {none: 0, float32: 0, float16: 1, bfloat16: 2}}
      bias_dtype: {weight: 1000, codes: {none: 0, bfloat16: 0, float16: 1, float32: 2, int32: 3}}
      cut_by_group: 10000000

  - tiling_data: DequantSwigluQuantBaseTilingData
    doc: The codes of the two dtypes are digits of the key.
    fields:
      inDimx: rows
      inDimy: width
      outDimy: out_width
      UbFactorDimx: step_rows
      UbFactorDimy: step_width
      usedCoreNum: block_dim
      maxCoreNum: block_dim
      inGroupNum: groups
      hasBias: has_bias
      quantMode: not is_static
      actRight: not activate_left
      quantScaleDtype: tiling_key // 100 % 10
      groupIndexDtype: 1
      needSmoothScale: quant_scale.given
      biasDtype: tiling_key // 1000 % 10
      speGroupType: pairs
      activationScaleIsEmpty: dequantises and (not activation_scale.given or activation_scale.size == 0)
      quantIsOne: scale_width == 1
      swigluMode: swiglu_mode
      clampLimit: clamp_limit
      gluAlpha: glu_alpha
      gluBias: glu_bias
