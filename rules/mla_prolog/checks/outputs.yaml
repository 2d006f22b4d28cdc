# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Infers the outputs that a call omits, and checks all outputs. An output that the modes do not use is empty.

steps:
  - let:
      query_shape: token_axes + [heads, kv_lora_rank]
      query_rope_shape: token_axes + [heads, rope_dim]
      query_scales: "[tokens, heads, 1] if kv_quant == per_tensor else [0]"
      norm_shape: token_axes + [q_lora_rank] if query_norm_flag else [0]
      norm_scales_shape: norm_scales if query_norm_flag and quantised else [0]
      query_scales_checked: v3 or (op == MlaPrologV2 and kv_quant == per_tensor)

  - doc: V1 never infers a quantised query, so a call that needs one must provide it.
    infer:
      query:
        dtype: weight_uk.dtype if op == MlaProlog else query_dtype
        shape: query_shape
      query_rope: {dtype: bfloat16, shape: query_rope_shape}
      dequant_scale_q_nope:
        when: {op: not MlaProlog}
        dtype: float32
        shape: query_scales if query_scales_checked else [1]
      query_norm: {when: {v3: true}, dtype: up_dtype, shape: norm_shape}
      dequant_scale_q_norm: {when: {v3: true}, dtype: scale_dtype, shape: norm_scales_shape}

  - suffix: mismatch
    format: [ND, NCHW]
    tensors:
      - {tensor: query,                dtype: query_dtype, shape: query_shape}
      - {tensor: query_rope,           dtype: bfloat16,    shape: query_rope_shape}
      - {tensor: kv_cache_out,         dtype: kv_dtype,    shape: kv_shape}
      - {tensor: kr_cache_out,         when: {kv_quant: not per_tile},     dtype: kr_dtype,    shape: kr_shape}
      - {tensor: dequant_scale_q_nope, when: {query_scales_checked: true}, dtype: float32,     shape: query_scales}
      - {tensor: query_norm,           when: {v3: true},                   dtype: up_dtype,    shape: norm_shape}
      - {tensor: dequant_scale_q_norm, when: {v3: true},                   dtype: scale_dtype, shape: norm_scales_shape}
