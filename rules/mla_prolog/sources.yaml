# yaml-language-server: $schema=../../schemas/sources.schema.json
doc: How the three versions of MlaProlog appear in profiles and test lists.

apis: {MlaPrologV2WeightNz: MlaPrologV2, MlaPrologV3WeightNz: MlaPrologV3}
formats: {weight_dq: FRACTAL_NZ, weight_uq_qr: FRACTAL_NZ, weight_dkv_kr: FRACTAL_NZ}
blank_shape: [0]

values:
  cache_index:
    doc: Consecutive slots of the cache, or consecutive blocks. They repeat only if the cache is too small.
    let:
      slots_per_block: 1 if cache_mode in [PA_BLK_BSND, PA_BLK_NZ] else dim(kv_cache.shape, 1, 1)
      slots: max(dim(kv_cache.shape, 0, 1) * slots_per_block, 1)
    element: index % slots
    random_min: 0
    random_max: slots - 1

  actual_seq_len:
    doc: >-
      The index after the last token of each sequence. The sequences share the blocks of cache_index evenly, and also
      the tokens that remain for their last blocks.
    let:
      tokens: dim(token_x.shape, 0, 0)
      block_size: max(dim(kv_cache.shape, 1, 1), 1)
      sequences: max(min(actual_seq_len.size, cache_index.size, tokens), 1)
      full_blocks: max(min(cache_index.size - sequences, (tokens - sequences) // block_size), 0)
      tail_tokens: tokens - full_blocks * block_size
    element: >-
      min(full_blocks * (index + 1) // sequences * block_size + tail_tokens * (index + 1) // sequences, tokens)
    random_min: tokens
    random_max: tokens

launches:
  - apis: [MlaProlog, MlaPrologV2WeightNz]
    doc: These APIs return an error on arch 3510.
    archs: [2201]

  - apis: [MlaPrologV3WeightNz]
    doc: The API has no query_norm_flag, and sets it if the call passes the output query_norm.
    infer:
      query_norm_flag: query_norm.given if query.given else query_norm_flag
    from_outputs: [query_norm_flag]

input_checks:
  dtypes:
    - let:
        quantised_tokens: token_x.dtype != bfloat16
        quantised_weights: weight_uq_qr.dtype != bfloat16
    - tensors:
        - {tensor: cache_index,            dtype: int64}
        - {tensor: dequant_scale_x,        dtype: [float32, float8_e8m0], given: quantised_tokens}
        - {tensor: dequant_scale_w_dq,     dtype: [float32, float8_e8m0], given: quantised_tokens}
        - {tensor: dequant_scale_w_uq_qr,  dtype: [float32, float8_e8m0], given: quantised_weights}
        - {tensor: dequant_scale_w_dkv_kr, dtype: [float32, float8_e8m0], given: quantised_tokens}
        - {tensor: quant_scale_ckv,        dtype: float32}
        - {tensor: quant_scale_ckr,        dtype: float32}
        - {tensor: smooth_scales_cq,       dtype: float32}
        - {tensor: actual_seq_len,         dtype: int32}
        - {tensor: k_nope_clip_alpha,      dtype: float32}

profile:
  doc: V3 takes its modes as attributes. Each mode requires its own dtypes and scales, so the tensors determine it.
  steps:
    - table: weight_mode
      rows:
        - {id: int8,    when: {token_x.dtype: int8},                then: {weight_mode: 2}}
        - {id: mxfp8,   when: {dequant_scale_x.dtype: float8_e8m0}, then: {weight_mode: 3}}
        - {id: fp8,     when: {token_x.dtype: float8_e4m3fn},       then: {weight_mode: 4}}
        - {id: hif8,    when: {token_x.dtype: hifloat8},            then: {weight_mode: 5}}
        - {id: partial, when: {weight_uq_qr.dtype: int8},           then: {weight_mode: 1}}
        - {id: none,    then: {weight_mode: 0}}

    - table: cache_quant_mode
      rows:
        - {id: none,        when: {kv_cache.dtype: bfloat16},    then: {kv_mode: 0}}
        - {id: per-channel, when: {quant_scale_ckr.given: true}, then: {kv_mode: 2}}
        - {id: per-tensor,  when: {quant_scale_ckv.given: true}, then: {kv_mode: 1}}
        - {id: per-tile,    doc: The scales are packed into the rows of the cache., then: {kv_mode: 3}}

    - table: cache_layout
      doc: An NZ layout has the same shapes as the corresponding BSND layout, so it is never assumed.
      outputs: {layout: cache_mode}
      rows:
        - {id: packed,   when: {cache_index.given: false, kv_cache.rank: 3}, then: {layout: TND}}
        - {id: batched,  when: {cache_index.given: false},                   then: {layout: BSND}}
        - {id: by-block, when: {actual_seq_len.given: true},                 then: {layout: PA_BLK_BSND}}
        - {id: paged,    then: {layout: PA_BSND}}
  infer:
    query_norm_flag: query_norm.given and query_norm.size > 0
    weight_quant_mode: weight_mode
    kv_cache_quant_mode: kv_mode
    query_quant_mode: int(kv_mode == 1)
    ckvkr_repo_mode: int(kv_mode == 3)
    quant_scale_repo_mode: int(kv_mode == 3)
  assume:
    cache_mode: layout
