# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 3510. The vendor's checks, in the vendor's order. All three templates use them.

when: {template: [full_load, not_full_load, not_last_axis]}

steps:
  - tensors:
      - {tensor: x, dtype: [int32, float16, bfloat16], rank: 2..8}
  - {check: x_empty, require: {x.size: "> 0"}}
  - tensors:
      - {tensor: group_index, dtype: [int32, int64], rank: "<= 2"}
  - {check: group_index_empty, when: {has_groups: true}, require: {groups: "> 0"}}

  - doc: The attributes, and whether they match the tensors.
    steps:
      - {check: activate_dim, require: {activate_dim: -x.rank..x.rank - 1}}
      - {check: x_axis_odd, require: {axis_length: multiple of 2}}
      - {check: group_index_not_last, when: {has_groups: true}, require: {activate_dim: [-1, x.rank - 1]}}
      - {check: quant_mode, require: {quant_mode: [static, dynamic]}}
      - {check: dst_type, require: {dst_type: [2, 34, 35, 36, 40, 41]}}
      - {check: round_mode, require: {round_mode: [rint, round, floor, ceil, trunc]}}
      - {check: round_mode_for_y, when: {y.dtype: [int8, float8_e5m2, float8_e4m3fn]}, require: {round_mode: rint}}
      - {check: round_mode_for_y, when: {y.dtype: hifloat8}, require: {round_mode: round}}
      - {check: swiglu_mode, require: {swiglu_mode: [0, 1]}}
      - {check: clamp_limit, doc: It must be positive and finite., require: {clamp_limit: "> 0 and <= 3.4028234e38"}}

  - doc: The dtype of y is not compared with `dst_type`.
    steps:
      - tensors:
          - {tensor: y, dtype: [int8, hifloat8, float8_e5m2, float8_e4m3fn, float4_e2m1, float4_e1m2]}
      - {check: y_float4_odd, when: {y.dtype: [float4_e2m1, float4_e1m2]}, require: {out_width: multiple of 2}}
      - tensors:
          - {tensor: y, shape: halved_shape}

  - doc: A scalar is treated as shape [1], so it is valid as a row of one element.
    let:
      bare_row: "[] if width == 1 else [width]"
      quant_scale_dims: pad_left(quant_scale.shape, 1)
      quant_offset_dims: pad_left(quant_offset.shape, 1)
      scale_dims: pad_left(scale.shape, 1)

  - doc: The dequantisation inputs are allowed only with an int32 x.
    tensors:
      - {tensor: weight_scale,     given: dequantises, dtype: float32}
      - {tensor: weight_scale,     when: {has_groups: true},   shape: [groups, width]}
      - {tensor: weight_scale,     when: {has_groups: false},  shape: [[width], [1, width], [width, 1], bare_row]}
      - {tensor: activation_scale, when: {dequantises: false}, given: false}
      - {tensor: activation_scale, dtype: float32, size: rows}
      - {tensor: bias,             dtype: [int32, float32, float16, bfloat16]}
      - {tensor: bias,             when: {dequantises: false}, given: false}
      - {tensor: bias,             when: {has_groups: true},   shape: [groups, width]}
      - {tensor: bias,             when: {has_groups: false},  shape: [[width], [1, width], bare_row]}

  - doc: quant_scale is the scale in static mode, and the smooth scale in dynamic mode.
    when: {quant_scale.given: true}
    steps:
      - tensors:
          - {tensor: quant_scale, dtype: float32}
      - check: quant_scale_shape
        when: {is_static: true, has_groups: true}
        require: {quant_scale_dims: [[groups], [groups, 1], [groups, out_width]]}
      - check: quant_scale_shape
        when: {is_static: true, has_groups: false}
        require: {quant_scale_dims: [[1], [out_width], [1, quant_scale.size]]}
      - check: quant_scale_shape
        when: {is_static: false, has_groups: true, groups: "!= out_width"}
        require: {quant_scale_dims: [groups, out_width]}
      - check: quant_scale_shape
        when: {is_static: false, has_groups: true, groups: out_width}
        require: {quant_scale_dims: [[groups], [groups, out_width]]}
      - check: quant_scale_shape
        when: {is_static: false, has_groups: false}
        require: {quant_scale_dims: [[out_width], [1, out_width]]}
  - tensors:
      - {tensor: quant_scale, when: {is_static: true}, given: true}

  - when: {quant_offset.given: true}
    steps:
      - tensors:
          - {tensor: quant_offset, dtype: float32}
      - {check: quant_offset_dynamic, doc: Only static quantisation has an offset., require: {quant_mode: static}}
      - check: quant_offset_shape
        when: {has_groups: true}
        require: {quant_offset_dims: [[groups], [groups, 1], [groups, out_width]]}
      - check: quant_offset_shape
        when: {has_groups: false}
        require: {quant_offset_dims: [[1], [out_width], [1, quant_offset.size]]}
      - {check: quant_offset_mismatch, require: {quant_offset.size: quant_scale.size}}

  - tensors:
      - {tensor: scale, dtype: float32}
  - {check: scale_shape, require: {scale_dims: "y.shape[:-1]"}}
