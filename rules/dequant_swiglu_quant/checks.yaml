# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Infers the outputs that a call omits, and computes the values that every template reads.

steps:
  - {check: platform, require: {platform.aiv_cores: "> 0", platform.ub_bytes: "> 0"}}

  - doc: x has `rows` rows of `width` elements. SwiGLU halves the axis with index `axis`.
    let:
      rows: prod(x.shape[:-1])
      width: dim(x.shape, -1, 1)
      half_width: width // 2
      axis: activate_dim + x.rank if activate_dim < 0 else activate_dim
      axis_length: dim(x.shape, axis, 0)
      last_axis: axis == x.rank - 1
      halved_shape: x.shape[:axis] + [axis_length // 2] + x.shape[axis + 1:] if 0 <= axis < x.rank else x.shape
      infers_outputs: not (y.given and scale.given)

  - table: dst_dtype
    outputs: {dst_dtype: dtype}
    rows:
      - {id: int8,        when: {dst_type: 2},  then: {dst_dtype: int8}}
      - {id: hifloat8,    when: {dst_type: 34}, then: {dst_dtype: hifloat8}}
      - {id: e5m2,        when: {dst_type: 35}, then: {dst_dtype: float8_e5m2}}
      - {id: e4m3,        when: {dst_type: 36}, then: {dst_dtype: float8_e4m3fn}}
      - {id: e2m1,        when: {dst_type: 40}, then: {dst_dtype: float4_e2m1}}
      - {id: e1m2,        when: {dst_type: 41}, then: {dst_dtype: float4_e1m2}}
      - {id: unsupported, then: {dst_dtype: none}}

  - doc: Output inference runs before tiling, so these checks apply on every architecture.
    when: {infers_outputs: true}
    steps:
      - {check: activate_dim, require: {activate_dim: -x.rank..x.rank - 1}}
      - {check: x_axis_odd,   require: {axis_length: multiple of 2}}
      - {check: dst_type,     require: {dst_type: [2, 34, 35, 36, 40, 41]}}
      - infer:
          y: {dtype: dst_dtype, shape: halved_shape}
          scale: {dtype: float32, shape: "halved_shape[:-1]"}

  - doc: An int32 x is the result of a matrix product, and must be dequantised. Only an int32 x can have a bias.
    let:
      dequantises: x.dtype == int32
      bias_dtype: bias.dtype if dequantises else none
      has_bias: bias_dtype != none
      has_activation_scale: dequantises and activation_scale.given
      x_bytes: bits(x.dtype) // 8
      bias_bytes: bits(bias_dtype) // 8

  - doc: group_index holds the row count of each group. At rank 2, it holds (group, count) pairs.
    let:
      has_groups: group_index.given
      groups: dim(group_index.shape, 0, 1) if has_groups else 0
      pairs: group_index.rank == 2
      rows_per_group: rows // max(groups, 1)

  - doc: >-
      Only `ungrouped` ignores the letter case of quant_mode. SwiGLU mode 1 is the clamped, interleaved variant of
      GPT-OSS.
    let:
      is_static: ignoring_case(quant_mode) == static
      interleaved: swiglu_mode == 1
      out_width: dim(y.shape, x.rank - 1, 0)
      cores: platform.aiv_cores
      arch35: platform.arch == 3510
