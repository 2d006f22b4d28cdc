# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: The dtypes, formats and ranks of the main inputs, for all modes. Later stages can read sizes from their shapes.

steps:
  - when: {arch35: true}
    format: &plain [ND, NCHW]
    tensors:
      - {tensor: token_x,       dtype: &wide [bfloat16, int8, float8_e4m3fn, hifloat8], rank: [2, 3]}
      - {tensor: weight_dq,     dtype: *wide, format: FRACTAL_NZ, rank: [2, 4]}
      - {tensor: weight_uq_qr,  dtype: *wide, format: FRACTAL_NZ, rank: [2, 4]}
      - {tensor: weight_uk,     dtype: bfloat16, rank: 3}
      - {tensor: weight_dkv_kr, dtype: *wide, format: FRACTAL_NZ, rank: [2, 4]}

  - when: {arch35: false}
    format: *plain
    tensors:
      - {tensor: token_x,       dtype: &narrow [bfloat16, int8], rank: [2, 3]}
      - {tensor: weight_dq,     dtype: *narrow,                  format: FRACTAL_NZ, rank: [2, 4]}
      - {tensor: weight_uq_qr,  dtype: *narrow,                  format: FRACTAL_NZ, rank: [2, 4]}
      - {tensor: weight_uk,     dtype: *narrow,                  rank: 3}
      - {tensor: weight_dkv_kr, dtype: *narrow,                  format: FRACTAL_NZ, rank: [2, 4]}

  - doc: Before arch 3510, kr_cache is not checked if its data is stored in kv_cache.
    let:
      kr_cache_checked: arch35 or ckvkr_repo_mode == 0

  - format: *plain
    tensors:
      - {tensor: rmsnorm_gamma_cq,  dtype: bfloat16, rank: 1}
      - {tensor: rmsnorm_gamma_ckv, dtype: bfloat16, rank: 1}
      - {tensor: rope_sin,          dtype: bfloat16, rank: [2, 3]}
      - {tensor: rope_cos,          dtype: bfloat16, rank: [2, 3]}
      - {tensor: cache_index,       when: {v3: false},               dtype: int64,   rank: [1, 2]}
      - {tensor: kv_cache,          when: {v3: false},               dtype: *narrow, rank: 4}
      - {tensor: kv_cache,          when: {v3: true, arch35: false}, dtype: *narrow, rank: [3, 4]}
      - {tensor: kv_cache,          when: {v3: true, arch35: true},  dtype: *wide,   rank: [3, 4]}
      - {tensor: kr_cache,          when: {kr_cache_checked: true},  dtype: *narrow, rank: [1, 3, 4]}

  - tensors:
      - {tensor: actual_seq_len, dtype: int32}
