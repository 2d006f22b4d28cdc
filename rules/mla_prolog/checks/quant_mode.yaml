# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: The 16 quant modes, the attributes that must match them, and the dtypes that they require.

steps:
  - table: quant_mode
    doc: No other pair has a kernel.
    hit: unique
    refuse: quant_mode_pairing
    rows:
      - id: unquantised
        when: {weight_quant: none, kv_quant: none}
        then: {quant_mode: unquantised}
      - id: partial-plain-kv
        when: {weight_quant: partial, kv_quant: none}
        then: {quant_mode: partial_plain_kv}
      - id: partial-per-channel
        when: {weight_quant: partial, kv_quant: per_channel}
        then: {quant_mode: partial_per_channel}
      - id: partial-per-tile
        when: {weight_quant: partial, kv_quant: per_tile}
        then: {quant_mode: partial_per_tile}
      - id: int8-plain-kv
        when: {weight_quant: int8, kv_quant: none}
        then: {quant_mode: int8_plain_kv}
      - id: int8-per-tensor
        when: {weight_quant: int8, kv_quant: per_tensor}
        then: {quant_mode: int8_per_tensor}
      - id: int8-per-tile
        when: {weight_quant: int8, kv_quant: per_tile}
        then: {quant_mode: int8_per_tile}
      - id: mxfp8-plain-kv
        when: {weight_quant: mxfp8, kv_quant: none}
        then: {quant_mode: mxfp8_plain_kv}
      - id: mxfp8-per-tensor
        when: {weight_quant: mxfp8, kv_quant: per_tensor}
        then: {quant_mode: mxfp8_per_tensor}
      - id: mxfp8-per-tile
        when: {weight_quant: mxfp8, kv_quant: per_tile}
        then: {quant_mode: mxfp8_per_tile}
      - id: fp8-plain-kv
        when: {weight_quant: fp8, kv_quant: none}
        then: {quant_mode: fp8_plain_kv}
      - id: fp8-per-tensor
        when: {weight_quant: fp8, kv_quant: per_tensor}
        then: {quant_mode: fp8_per_tensor}
      - id: fp8-per-tile
        when: {weight_quant: fp8, kv_quant: per_tile}
        then: {quant_mode: fp8_per_tile}
      - id: hif8-plain-kv
        when: {weight_quant: hif8, kv_quant: none}
        then: {quant_mode: hif8_plain_kv}
      - id: hif8-per-tensor
        when: {weight_quant: hif8, kv_quant: per_tensor}
        then: {quant_mode: hif8_per_tensor}
      - id: hif8-per-tile
        when: {weight_quant: hif8, kv_quant: per_tile}
        then: {quant_mode: hif8_per_tile}

  - tensors:
      - {tensor: actual_seq_len, when: {needs_lengths: true}, given: true}

  - doc: Only a per-tile cache stores its rope part and scales in kv_cache. A per-tensor cache needs a quantised query.
    when: {v3: true}
    steps:
      - {check: ckvkr_repo_pairing,       require: {ckvkr_repo_mode: int(kv_quant == per_tile)}}
      - {check: quant_scale_repo_pairing, require: {quant_scale_repo_mode: int(kv_quant == per_tile)}}
      - {check: query_quant_pairing,      require: {query_quant_mode: int(kv_quant == per_tensor)}}

  - table: weight_dtypes
    doc: >-
      The tokens and both down projections have the same dtype. A quantised cache or query has the dtype of the up
      projection.
    hit: unique
    outputs: {token_dtype: dtype, up_dtype: dtype}
    rows:
      - {id: none,    when: {weight_quant: none},         then: {token_dtype: bfloat16,      up_dtype: bfloat16}}
      - {id: partial, when: {weight_quant: partial},      then: {token_dtype: bfloat16,      up_dtype: int8}}
      - {id: int8,    when: {weight_quant: int8},         then: {token_dtype: int8,          up_dtype: int8}}
      - {id: e4m3,    when: {weight_quant: [mxfp8, fp8]}, then: {token_dtype: float8_e4m3fn, up_dtype: float8_e4m3fn}}
      - {id: hif8,    when: {weight_quant: hif8},         then: {token_dtype: hifloat8,      up_dtype: hifloat8}}

  - table: cache_dtypes
    hit: unique
    outputs: {kv_dtype: dtype, kr_dtype: dtype, query_dtype: dtype}
    rows:
      - id: none
        when: {kv_quant: none}
        then: {kv_dtype: bfloat16, kr_dtype: bfloat16, query_dtype: bfloat16}
      - id: per-tensor
        when: {kv_quant: per_tensor}
        then: {kv_dtype: up_dtype, kr_dtype: bfloat16, query_dtype: up_dtype}
      - id: per-channel
        when: {kv_quant: per_channel}
        then: {kv_dtype: up_dtype, kr_dtype: int8, query_dtype: bfloat16}
      - id: per-tile
        when: {kv_quant: per_tile}
        then: {kv_dtype: up_dtype, kr_dtype: bfloat16, query_dtype: bfloat16}
