# yaml-language-server: $schema=../../schemas/knobs.schema.json
doc: The defaults describe the routed experts of a DeepSeek-V3 layer, between their two int8 matrix products.
platform: Ascend910B1

knobs:
  tokens: {default: 4096, range: [0, 1099511627776], doc: The number of rows of x.}
  width: {default: 4096, range: [0, 1099511627776], doc: "The last dimension of x: twice the intermediate size."}
  batch: {default: 1, range: [0, 1099511627776], doc: "If it is not 1, x is [batch, tokens, width]."}
  dtype:
    default: int32
    values: [int32, bfloat16, float16, float32]
    doc: The dtype of x. Only an int32 x has a weight_scale.
  out_dtype:
    default: int8
    values: [int8, hifloat8, float8_e5m2, float8_e4m3fn, float4_e2m1, float4_e1m2]
    doc: The dtype of y. It also sets dst_type and a valid round_mode.
  groups:
    default: 256
    range: [0, 1048576]
    doc: The number of groups of rows, one for each expert. With 0, there is no group_index.
  pairs: {default: false, doc: "Whether group_index holds (group, count) pairs."}
  activation_scale: {default: true, doc: Whether an int32 x has a scale for each row.}
  bias: {default: none, values: [none, int32, float32, float16, bfloat16], doc: The dtype of the bias.}
  quant_mode: {default: dynamic, values: quant_mode, doc: Whether the scale of y is an input or is computed per row.}
  quant_scale:
    default: per_column
    values: [absent, single, per_column]
    doc: The number of values that quant_scale has for each group.
  quant_offset:
    default: like_scale
    values: [like_scale, absent, single, per_column]
    doc: >-
      The number of values that quant_offset has. `like_scale` means the same as quant_scale in static mode, and absent
      in dynamic mode.
  quant_dtype: {default: float32, values: [float32, float16, bfloat16], doc: The dtype of quant_scale and quant_offset.}
  activate_dim: {default: -1, range: [-3, 2], doc: The axis that is halved.}
  activate_left: {default: false, doc: Whether the activation is applied to the first half.}
  swiglu_mode: {default: 0, range: [0, 3], doc: "The SwiGLU variant. 0 is the standard one, and 1 is for GPT-OSS."}

steps:
  - table: dst_type
    rows:
      - {id: int8,     when: {out_dtype: int8},          then: {dst_type: 2}}
      - {id: hifloat8, when: {out_dtype: hifloat8},      then: {dst_type: 34}}
      - {id: e5m2,     when: {out_dtype: float8_e5m2},   then: {dst_type: 35}}
      - {id: e4m3,     when: {out_dtype: float8_e4m3fn}, then: {dst_type: 36}}
      - {id: e2m1,     when: {out_dtype: float4_e2m1},   then: {dst_type: 40}}
      - {id: e1m2,     then: {dst_type: 41}}

  - let:
      leading: "[tokens] if batch == 1 else [batch, tokens]"
      out_width: width // 2 if activate_dim == -1 or activate_dim == len(leading) else width
      per_group: "[groups] if groups > 0 else []"
      single_shape: "[max(groups, 1)]"
      column_shape: per_group + [out_width]
      scale_shape: single_shape if quant_scale == single else column_shape

  - table: offset
    rows:
      - id: left-out
        when: {quant_offset: absent}
        then: {has_offset: false, single_offset: false}
      - id: as-told
        when: {quant_offset: [single, per_column]}
        then: {has_offset: true, single_offset: quant_offset == single}
      - id: like-scale
        then: {has_offset: quant_mode == static and quant_scale != absent, single_offset: quant_scale == single}

call:
  inputs:
    x: {dtype: dtype, shape: "leading + [width]"}
    weight_scale: {when: {dtype: int32}, dtype: float32, shape: "per_group + [width]"}
    activation_scale: {when: {dtype: int32, activation_scale: true}, dtype: float32, shape: leading}
    bias: {when: {bias: not none}, dtype: bias, shape: "per_group + [width]"}
    quant_scale: {when: {quant_scale: not absent}, dtype: quant_dtype, shape: scale_shape}
    quant_offset: {when: {has_offset: true}, dtype: quant_dtype, shape: single_shape if single_offset else column_shape}
    group_index: {when: {groups: "> 0"}, dtype: int64, shape: "[groups, 2] if pairs else [groups]"}
  attrs:
    activate_left: activate_left
    quant_mode: quant_mode
    dst_type: dst_type
    round_mode: round if out_dtype == hifloat8 else rint
    activate_dim: activate_dim
    swiglu_mode: swiglu_mode
