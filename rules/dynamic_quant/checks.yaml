# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Infers the outputs that a call omits. Rejects the calls that the vendor rejects, in the same order of checks.

params:
  max_experts:
    value: 1024
    range: [1, 1048576]
    vendor: MAX_EXPERT_NUM
    doc: The maximum number of groups in a call. Each uses space in the UB. Arch 2201 supports at most 16,383.

steps:
  - doc: Arch 2201 ignores the attributes that V2 adds.
    let:
      arch35: platform.arch == 3510
      per_tensor: arch35 and quant_mode == pertensor
      per_channel: arch35 and quant_mode == perchannel
      smooth: smooth_scales.given
      has_groups: smooth and group_index.given
      experts: dim(group_index.shape, -1, 0) if has_groups else 0

  - table: dst_dtype
    outputs: {dst_dtype: dtype}
    rows:
      - {id: int8,        when: {dst_type: 2},  then: {dst_dtype: int8}}
      - {id: int4,        when: {dst_type: 29}, then: {dst_dtype: int4}}
      - {id: hifloat8,    when: {dst_type: 34}, then: {dst_dtype: hifloat8}}
      - {id: e5m2,        when: {dst_type: 35}, then: {dst_dtype: float8_e5m2}}
      - {id: e4m3,        when: {dst_type: 36}, then: {dst_dtype: float8_e4m3fn}}
      - {id: unsupported, then: {dst_dtype: none}}

  - table: scale_shape
    rows:
      - {id: per-tensor, when: {quant_mode: pertensor},  then: {scale_shape: [1]}}
      - {id: per-column, when: {quant_mode: perchannel}, then: {scale_shape: "x.shape[:-2] + x.shape[-1:]"}}
      - {id: per-row,    then: {scale_shape: "x.shape[:-1]"}}

  - infer:
      y: {dtype: dst_dtype, shape: x.shape}
      scale: {dtype: float32, shape: scale_shape}
      offset: {dtype: float32, shape: scale_shape}

  - {check: platform, require: {platform.aiv_cores: "> 0", platform.ub_bytes: "> 0"}}

  - tensors:
      - {tensor: x, dtype: [float16, bfloat16]}
  - when: {smooth: true}
    steps:
      - {check: smooth_dtype,          require: {smooth_scales.dtype: [float16, bfloat16]}}
      - {check: smooth_dtype_mismatch, require: {smooth_scales.dtype: x.dtype}}
      - {check: group_dtype,           when: {has_groups: true}, require: {group_index.dtype: int32}}
  - tensors:
      - {tensor: y,     when: {arch35: true},  dtype: [int8, int4, hifloat8, float8_e5m2, float8_e4m3fn]}
      - {tensor: y,     when: {arch35: false}, dtype: [int8, int4]}
      - {tensor: scale, dtype: float32}

  - check: dst_type_mismatch
    doc: The attribute and y must name the same dtype.
    require: {dst_type: [2, 29, 34, 35, 36], y.dtype: dst_dtype}
  - {check: dst_type_max_range, when: {arch35: true}, require: {dst_type_max: 0..32768}}
  - {check: quant_mode,         when: {arch35: true}, require: {quant_mode: [pertoken, pertensor, perchannel]}}

  - {check: x_rank, require: {x.rank: ">= 2"}}
  - let:
      row: x.shape[-1]
  - {check: int4_odd_last_dim, when: {y.dtype: int4}, require: {"x.shape[-1]": multiple of 2}}

  - when: {has_groups: true}
    steps:
      - {check: group_rank, require: {group_index.rank: ">= 1"}}
      - {fit: uint32, values: [experts]}
      - {check: group_count, when: {arch35: true}, require: {experts: 1..max_experts}}
      - {check: group_count, when: {arch35: false}, require: {experts: 0..max_experts}}
      - {check: group_with_per_channel, when: {arch35: true}, require: {quant_mode: [pertoken, pertensor]}}

  - when: {smooth: true}
    steps:
      - {check: moe_smooth_rank, when: {experts: "> 0"}, require: {smooth_scales.rank: 2}}
      - {check: moe_smooth_experts, when: {experts: "> 0"}, require: {"smooth_scales.shape[0]": experts}}
      - {check: smooth_rank, when: {experts: 0}, require: {smooth_scales.rank: 1}}
      - {check: smooth_length, when: {per_channel: false}, require: {"smooth_scales.shape[-1]": "x.shape[-1]"}}
      - check: smooth_length_per_channel
        when: {per_channel: true}
        require: {"smooth_scales.shape[-1]": "x.shape[-2]"}

  - {check: y_shape,                require: {y.shape: x.shape}}
  - {check: scale_shape_per_tensor, when: {per_tensor: true}, require: {scale.shape: [1]}}
  - when: {per_channel: true}
    steps:
      - {check: scale_batch_dims, require: {scale.rank: ">= 1", "scale.shape[:-1]": "x.shape[:-2]"}}
      - {check: scale_last_dim,   require: {"scale.shape[-1]": "x.shape[-1]"}}
  - {check: scale_shape,  when: {per_tensor: false, per_channel: false}, require: {scale.shape: "x.shape[:-1]"}}
  - {check: offset_shape, when: {arch35: true, op: DynamicQuantV2},      require: {offset.shape: scale.shape}}

  - {check: empty_row, when: {arch35: false}, require: {"x.shape[-1]": "> 0"}}
