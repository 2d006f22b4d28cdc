# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, without groups. The vendor's checks, in the vendor's order. They compare element counts, not shapes.

when: {template: ungrouped}

steps:
  - {check: x_rank,     require: {x.rank: ">= 2"}}
  - {check: x_axis_odd, require: {width: multiple of 2}}
  - {check: quant_mode, require: {ignoring_case(quant_mode): [static, dynamic]}}

  - when: {dequantises: true}
    steps:
      - tensors:
          - {tensor: bias, dtype: [int32, float32, float16, bfloat16]}
      - {check: bias_shape, when: {bias.given: true}, require: {bias.size: width}}
      - tensors:
          - {tensor: weight_scale, given: true, dtype: float32}
      - {check: weight_scale_shape, require: {weight_scale.size: width}}
      - tensors:
          - {tensor: activation_scale, dtype: float32, size: rows}

  - when: {quant_scale.given: true}
    steps:
      - tensors:
          - {tensor: quant_scale, dtype: float32}
      - {check: quant_scale_shape, require: {quant_scale.size: [1, half_width]}}
      - tensors:
          - {tensor: quant_offset, when: {is_static: true}, given: true, dtype: float32}
      - {check: quant_offset_shape, when: {is_static: true}, require: {quant_offset.size: [1, half_width]}}

  - tensors:
      - tensor: x
        doc: The tiling accepts every dtype whose size it knows. Only the first three have kernels.
        dtype: [int32, float16, bfloat16, float32, float64, int16, int64, uint16, uint32, uint64]
