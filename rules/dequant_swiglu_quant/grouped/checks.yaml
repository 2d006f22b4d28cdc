# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Arch 2201, with groups. The vendor's checks, in the vendor's order.

when: {template: grouped}

steps:
  - check: dim_past_rank
    doc: The tiling reads the shapes of x and y at the index of the last axis of x.
    require: {x.rank: ">= 1", y.rank: ">= x.rank"}
  - check: division_by_zero
    doc: The tiling computes the row count by dividing by `width`.
    require: {width: "> 0"}

  - {check: x_width_multiple, require: {width: multiple of 64}}
  - tensors:
      - {tensor: x,           dtype: [int32, bfloat16]}
      - {tensor: group_index, dtype: int64}
  - {check: quant_mode,  require: {quant_mode: [static, dynamic]}}
  - {check: swiglu_mode, require: {swiglu_mode: 0..3}}

  - doc: The dequantisation inputs. An empty activation_scale is treated as absent.
    when: {dequantises: true}
    steps:
      - tensors:
          - {tensor: weight_scale,     given: true, dtype: float32}
          - {tensor: weight_scale,     when: {groups: "> 1"},                shape: [groups, width]}
          - {tensor: weight_scale,     when: {groups: "<= 1"},               shape: [[width], [1, width]]}
          - {tensor: activation_scale, when: {activation_scale.size: "> 0"}, dtype: float32, size: rows}
          - {tensor: bias,             when: {groups: "> 1"},                shape: [groups, width]}
          - {tensor: bias,             when: {groups: "<= 1"},               shape: [[width], [1, width]]}
          - {tensor: bias,             dtype: [int32, float32, float16, bfloat16]}

  - tensors:
      - {tensor: group_index, when: {dequantises: false}, rank: 1}
      - {tensor: quant_scale, dtype: [float32, float16, bfloat16]}

  - doc: Dynamic quantisation has an optional smooth scale for each column.
    when: {is_static: false}
    steps:
      - {check: quant_offset_dynamic, require: {quant_offset.given: false}}
      - tensors:
          - {tensor: quant_scale, when: {groups: "> 1"},  shape: [groups, out_width]}
          - {tensor: quant_scale, when: {groups: "<= 1"}, shape: [[out_width], [1, out_width]]}

  - doc: Static quantisation needs a scale and an offset, either for each group or for each column of each group.
    when: {is_static: true}
    otherwise: {scale_width: 0}
    steps:
      - tensors:
          - {tensor: quant_offset, given: true}
          - {tensor: quant_scale,  given: true}
          - {tensor: quant_offset, dtype: quant_scale.dtype}
      - doc: Only the first and the last dimension are checked.
        let:
          scale_ends: quant_scale.shape[:1] + quant_scale.shape[1:][-1:]
          offset_ends: quant_offset.shape[:1] + quant_offset.shape[1:][-1:]
          scale_width: dim(scale_ends, 1, 1)
          offset_width: dim(offset_ends, 1, 1)
      - {check: quant_scale_shape,     require: {scale_ends: [[groups], [groups, out_width]]}}
      - {check: quant_offset_shape,    require: {offset_ends: [[groups], [groups, out_width]]}}
      - {check: quant_offset_mismatch, require: {offset_width: scale_width}}

  - when: {pairs: true}
    steps:
      - {check: pair_groups_bias,        require: {has_bias: false}}
      - {check: pair_groups_swiglu_mode, require: {swiglu_mode: 0}}
