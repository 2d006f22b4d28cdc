# yaml-language-server: $schema=../../schemas/knobs.schema.json
doc: The defaults describe the attention of a DeepSeek-V3 layer, without quantisation.
platform: Ascend950PR_9589

knobs:
  tokens: {default: 4096, range: [0, 4294967296], doc: The number of tokens in one sequence.}
  batch:
    default: 1
    range: [0, 1048576]
    doc: If it is not 1, or the cache mode is BSND, token_x is [batch, tokens, hidden].
  hidden: {default: 7168, range: [0, 65536], doc: The width of a token.}
  heads: {default: 128, range: [0, 1024], doc: The number of query heads on this device.}
  q_lora_rank: {default: 1536, range: [0, 65536], doc: The width of the compressed query.}
  head_dim: {default: 128, range: [0, 4096], doc: The width of a head without its rope part.}
  weight_quant:
    default: none
    values: weight_quant
    doc: "`partial` quantises only weight_uq_qr. The other quantised modes also quantise the tokens."
  kv_quant: {default: none, values: kv_quant, doc: Which elements of the cache use the same scale.}
  cache_mode: {default: PA_BSND, values: cache_mode, doc: The cache layout. Modes that start with PA are paged.}
  cache_blocks: {default: 1024, range: [0, 4294967296], doc: The block count of a paged cache. 0 gives an empty cache.}
  block_size: {default: 128, range: [1, 1048576], doc: The number of tokens in a block of a paged cache.}
  cache_row: {default: 0, range: [0, 65536], doc: "The last dimension of kv_cache. With 0, kv_quant determines it."}
  kv_heads: {default: 1, range: [0, 1024], doc: The number of heads in the cache. The vendor accepts only 1.}
  smooth: {default: false, doc: Whether smooth_scales_cq is given.}
  query_norm: {default: false, doc: Whether V3 also returns the normalised compressed query.}
  op: {default: MlaPrologV3, values: op, doc: The version of the operator.}

steps:
  - table: dtypes
    outputs: {token_dtype: dtype, up_dtype: dtype, scale_dtype: dtype}
    rows:
      - id: none
        when: {weight_quant: none}
        then: {token_dtype: bfloat16, up_dtype: bfloat16, scale_dtype: float32}
      - id: partial
        when: {weight_quant: partial}
        then: {token_dtype: bfloat16, up_dtype: int8, scale_dtype: float32}
      - id: int8
        when: {weight_quant: int8}
        then: {token_dtype: int8, up_dtype: int8, scale_dtype: float32}
      - id: mxfp8
        when: {weight_quant: mxfp8}
        then: {token_dtype: float8_e4m3fn, up_dtype: float8_e4m3fn, scale_dtype: float8_e8m0}
      - id: fp8
        when: {weight_quant: fp8}
        then: {token_dtype: float8_e4m3fn, up_dtype: float8_e4m3fn, scale_dtype: float32}
      - id: hif8
        when: {weight_quant: hif8}
        then: {token_dtype: hifloat8, up_dtype: hifloat8, scale_dtype: float32}

  - let:
      v3: op == MlaPrologV3
      mx: weight_quant == mxfp8
      quantised_tokens: weight_quant not in [none, partial]
      tiled: kv_quant == per_tile
      clipped: v3 and tiled and up_dtype == int8
      packed: batch == 1 and cache_mode != BSND
      paged: cache_mode not in [BSND, TND]
      by_block: cache_mode in [PA_BLK_BSND, PA_BLK_NZ]
      token_axes: "[tokens] if packed else [batch, tokens]"
      cache_axes: "[cache_blocks, block_size] if paged else token_axes"
      query_width: heads * (head_dim + 64)

  - table: row
    rows:
      - {id: as-told,  when: {cache_row: "> 0"}, then: {row: cache_row}}
      - {id: per-tile, when: {tiled: true},      then: {row: 656}}
      - {id: plain,    then: {row: 512}}

call:
  op: op
  inputs:
    token_x: {dtype: token_dtype, shape: "token_axes + [hidden]"}
    weight_dq: {dtype: token_dtype, format: FRACTAL_NZ, shape: [hidden, q_lora_rank]}
    weight_uq_qr: {dtype: up_dtype, format: FRACTAL_NZ, shape: [q_lora_rank, query_width]}
    weight_uk: {dtype: bfloat16, shape: [heads, head_dim, 512]}
    weight_dkv_kr: {dtype: token_dtype, format: FRACTAL_NZ, shape: [hidden, 576]}
    rmsnorm_gamma_cq: {dtype: bfloat16, shape: [q_lora_rank]}
    rmsnorm_gamma_ckv: {dtype: bfloat16, shape: [512]}
    rope_sin: &rope {dtype: bfloat16, shape: "token_axes + [64]"}
    rope_cos: *rope
    kv_cache: {dtype: bfloat16 if kv_quant == none else up_dtype, shape: "cache_axes + [kv_heads, row]"}
    kr_cache:
      dtype: int8 if kv_quant == per_channel else bfloat16
      shape: "[0] if tiled else cache_axes + [kv_heads, 64]"
    cache_index:
      when: {paged: true}
      dtype: int64
      shape: token_axes[:-1] + [ceil_div(tokens, block_size)] if by_block else token_axes
    dequant_scale_x:
      when: {quantised_tokens: true}
      dtype: scale_dtype
      shape: [batch * tokens, hidden // 32 if mx else 1]
    dequant_scale_w_dq:
      when: {quantised_tokens: true}
      dtype: scale_dtype
      shape: "[q_lora_rank, hidden // 32] if mx else [1, q_lora_rank]"
    dequant_scale_w_uq_qr:
      when: {weight_quant: not none}
      dtype: scale_dtype
      shape: "[query_width, q_lora_rank // 32] if mx else [1, query_width]"
    dequant_scale_w_dkv_kr:
      when: {quantised_tokens: true}
      dtype: scale_dtype
      shape: "[576, hidden // 32] if mx else [1, 576]"
    quant_scale_ckv:
      when: {kv_quant: [per_tensor, per_channel]}
      dtype: float32
      shape: "[1] if v3 and kv_quant == per_tensor else [1, 512]"
    quant_scale_ckr: {when: {kv_quant: per_channel}, dtype: float32, shape: [1, 64]}
    smooth_scales_cq: {when: {smooth: true}, dtype: float32, shape: [1, q_lora_rank]}
    actual_seq_len: {when: {v3: true, packed: true, by_block: true}, dtype: int32, shape: [1]}
    k_nope_clip_alpha: {when: {clipped: true}, dtype: float32, shape: [1]}
  attrs:
    cache_mode: cache_mode
    query_norm_flag: query_norm
    weight_quant_mode: code(weight_quant) if v3 else 0
    kv_cache_quant_mode: code(kv_quant) if v3 else 0
    query_quant_mode: int(v3 and kv_quant == per_tensor)
    ckvkr_repo_mode: int(v3 and tiled)
    quant_scale_repo_mode: int(v3 and tiled)
