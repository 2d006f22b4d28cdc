# yaml-language-server: $schema=../../schemas/pack.schema.json
format: 2
name: mla_prolog
version: 1.1.0
doc: Turns tokens into the queries of multi-head latent attention, and caches their compressed keys and values.
vendor_revision: CANN ops-transformer at 529794d3c, attention/mla_prolog, mla_prolog_v2 and mla_prolog_v3
archs: [2201, 3510, 65535]  # CANN reports 65535 for a SoC that it does not know, and the vendor's tests use it.

ops:
  MlaProlog:
    inputs: &inputs
      [token_x, weight_dq, weight_uq_qr, weight_uk, weight_dkv_kr, rmsnorm_gamma_cq, rmsnorm_gamma_ckv, rope_sin,
       rope_cos, cache_index, kv_cache, kr_cache]
    optional_inputs: &scales
      [dequant_scale_x, dequant_scale_w_dq, dequant_scale_w_uq_qr, dequant_scale_w_dkv_kr, quant_scale_ckv,
       quant_scale_ckr, smooth_scales_cq]
    outputs: [query, query_rope, kv_cache, kr_cache]
    attrs: &attrs {rmsnorm_epsilon_cq: 1.0e-5, rmsnorm_epsilon_ckv: 1.0e-5, cache_mode: BNSD}
  MlaPrologV2:
    inputs: *inputs
    optional_inputs: *scales
    outputs: [query, query_rope, kv_cache, kr_cache, dequant_scale_q_nope]
    attrs: *attrs
  MlaPrologV3:
    inputs:
      [token_x, weight_dq, weight_uq_qr, weight_uk, weight_dkv_kr, rmsnorm_gamma_cq, rmsnorm_gamma_ckv, rope_sin,
       rope_cos, kv_cache, kr_cache]
    optional_inputs:
      [cache_index, dequant_scale_x, dequant_scale_w_dq, dequant_scale_w_uq_qr, dequant_scale_w_dkv_kr, quant_scale_ckv,
       quant_scale_ckr, smooth_scales_cq, actual_seq_len, k_nope_clip_alpha]
    outputs: [query, query_rope, kv_cache, kr_cache, dequant_scale_q_nope, query_norm, dequant_scale_q_norm]
    attrs:
      rmsnorm_epsilon_cq: 1.0e-5
      rmsnorm_epsilon_ckv: 1.0e-5
      cache_mode: PA_BSND
      query_norm_flag: false
      weight_quant_mode: 0
      kv_cache_quant_mode: 0
      query_quant_mode: 0
      ckvkr_repo_mode: 0
      quant_scale_repo_mode: 0
      tile_size: 128
      qc_qr_scale: 1.0
      kc_scale: 1.0

# The order of the values defines their codes: weight_quant and kv_quant in V3's attributes, and quant_mode in the key.
enums:
  cache_mode: [BSND, PA_BSND, PA_NZ, PA_BLK_BSND, PA_BLK_NZ, TND]
  weight_quant: [none, partial, int8, mxfp8, fp8, hif8]
  kv_quant: [none, per_tensor, per_channel, per_tile]
  quant_mode:
    [unquantised, partial_plain_kv, partial_per_channel, int8_plain_kv, int8_per_tensor, partial_per_tile,
     int8_per_tile, mxfp8_plain_kv, mxfp8_per_tensor, mxfp8_per_tile, fp8_plain_kv, fp8_per_tensor, hif8_plain_kv,
     hif8_per_tensor, fp8_per_tile, hif8_per_tile]

templates:
  empty_query: There are no tokens. One core starts and returns immediately.
  split_n: All cores process the same tokens. Each core computes its own columns of every product.
  split_m: Each core computes all four products for its own tokens.

bugfixes:
  size_check_ignored: The query rank, the head width and the cache row size are checked, but the result is ignored.
  short_cache_row: V1 and V2 accept a cache row that is shorter than the data that the kernel writes for a token.
  empty_query_key: An empty query that is unsupported at the core ratio is launched with key 0, instead of rejected.
  v1_no_kernel: V1 gives a plan for int8 tokens, although none of its kernels supports them.
  empty_cache_no_kernel: int8 tokens with an empty per-tile cache get a key for which no kernel is built.
  split_m_wide_head: split_m is selected even if the weight of a head does not fit in the L1 buffer of its kernel.
  split_m_empty_cache: With an empty cache, split_m has no workspace for the KV product, and zeroes other results.
  mxfp8_few_cores: With few cores, the MXFP8 KV weight of a core overwrites the scales that follow it in L1.

structs:
  MlaPrologBaseParams:
    - uint32: [batchSize, stepBatchSize, mSubSize, mSubCoreNum, stepNumHeadDequant, tokenSize, seq1Size, seq2Size,
               headSizeX, headSizeCq, headSizeCkv, headSizeQc, headSizeQr, headSizeKr, numHeadSize, numHeadKvSize,
               dimHeadSizeQc, dimHeadRope, blockNum, blockSize, mm1BlockNum, mm2BlockNum, mm3BlockNum, mm4BlockNum,
               vectorBlockNum, mm1SingleCoreN, mm2SingleCoreN, mm3SingleCoreN, mm4SingleCoreBatch, dtileSize,
               kvQuantMode, tileSize, ckvkrRepoMode, quantScaleRepoMode, queryNormFlag]
    - float32: [reciprocalCq, epsilonCq, reciprocalCkv, epsilonCkv, kNopeClipAlpha, qcQrScale, kcScale]
    - uint16: [isQcQrScaleEnable, isKcScaleEnable]

stages:
  - checks/settings
  - checks/operands
  - checks/cache
  - checks/sizes
  - checks/quant_mode
  - checks/limits
  - checks/inputs
  - checks/outputs
  - fields
  - kernels
  - template
  - cores
  - products
  - workspace
  - result
  - invariants
