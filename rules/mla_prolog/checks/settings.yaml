# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Checks the platform and each attribute, and determines the quantisation of the weights and of the cache.

steps:
  - let:
      arch35: platform.arch == 3510
      v3: op == MlaPrologV3

  - {check: zero_cores, require: {platform.aic_cores: "> 0", platform.aiv_cores: "> 0"}}
  - check: core_ratio
    doc: There must be one or two vector cores for each cube core.
    require: {platform.aiv_cores: [platform.aic_cores, 2 * platform.aic_cores]}
  - let:
      core_ratio: platform.aiv_cores // platform.aic_cores

  - when: {v3: true}
    steps:
      - {check: weight_quant_mode,     when: {arch35: true},  require: {weight_quant_mode: 0..5}}
      - {check: weight_quant_mode,     when: {arch35: false}, require: {weight_quant_mode: 0..2}}
      - {check: kv_cache_quant_mode,   require: {kv_cache_quant_mode: 0..3}}
      - {check: query_quant_mode,      require: {query_quant_mode: [0, 1]}}
      - {check: ckvkr_repo_mode,       require: {ckvkr_repo_mode: [0, 1]}}
      - {check: quant_scale_repo_mode, require: {quant_scale_repo_mode: [0, 1]}}
      - {check: tile_size,             require: {tile_size: 128}}

      - table: weight_quant
        hit: unique
        rows:
          - {id: none,    when: {weight_quant_mode: 0}, then: {weight_quant: none}}
          - {id: partial, when: {weight_quant_mode: 1}, then: {weight_quant: partial}}
          - {id: int8,    when: {weight_quant_mode: 2}, then: {weight_quant: int8}}
          - {id: mxfp8,   when: {weight_quant_mode: 3}, then: {weight_quant: mxfp8}}
          - {id: fp8,     when: {weight_quant_mode: 4}, then: {weight_quant: fp8}}
          - {id: hif8,    when: {weight_quant_mode: 5}, then: {weight_quant: hif8}}

      - table: kv_quant
        hit: unique
        rows:
          - {id: none,        when: {kv_cache_quant_mode: 0}, then: {kv_quant: none}}
          - {id: per-tensor,  when: {kv_cache_quant_mode: 1}, then: {kv_quant: per_tensor}}
          - {id: per-channel, when: {kv_cache_quant_mode: 2}, then: {kv_quant: per_channel}}
          - {id: per-tile,    when: {kv_cache_quant_mode: 3}, then: {kv_quant: per_tile}}

  - table: quant_from_dtypes
    doc: V1 and V2 have no quantisation attributes, so the dtypes determine the modes.
    when: {v3: false}
    rows:
      - id: int8-tokens-and-cache
        when: {token_x.dtype: int8, kv_cache.dtype: int8}
        then: {weight_quant: int8, kv_quant: per_tensor}
      - id: int8-tokens
        when: {token_x.dtype: int8}
        then: {weight_quant: int8, kv_quant: none}
      - id: int8-weight-and-cache
        when: {token_x.dtype: bfloat16, weight_uq_qr.dtype: int8, kv_cache.dtype: int8}
        then: {weight_quant: partial, kv_quant: per_channel}
      - id: int8-weight
        when: {token_x.dtype: bfloat16, weight_uq_qr.dtype: int8}
        then: {weight_quant: partial, kv_quant: none}
      - id: otherwise
        then: {weight_quant: none, kv_quant: none}
