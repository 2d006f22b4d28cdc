# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The tiling data fields that only pass the sizes and attributes of the call to the kernel.

steps:
  - tiling_data: MlaPrologBaseParams
    fields:
      batchSize: batch
      tokenSize: tokens
      seq1Size: sequence
      seq2Size: kv_heads
      headSizeX: hidden
      headSizeCq: q_lora_rank
      headSizeCkv: kv_lora_rank
      headSizeQc: heads * head_dim
      headSizeQr: heads * rope_dim
      headSizeKr: rope_dim
      numHeadSize: heads
      numHeadKvSize: kv_heads
      dimHeadSizeQc: head_dim
      dimHeadRope: rope_dim
      blockNum: cache_blocks
      blockSize: block_size
      dtileSize: cache_row
      tileSize: tile_size
      reciprocalCq: 1 / q_lora_rank
      epsilonCq: rmsnorm_epsilon_cq
      reciprocalCkv: 1 / kv_lora_rank
      epsilonCkv: rmsnorm_epsilon_ckv

  - tiling_data: MlaPrologBaseParams
    doc: In V1 and V2, these fields are 0. A scale is applied only if it differs from 1 by at least the float32 epsilon.
    when: {v3: true}
    fields:
      kvQuantMode: kv_cache_quant_mode
      ckvkrRepoMode: ckvkr_repo_mode
      quantScaleRepoMode: quant_scale_repo_mode
      queryNormFlag: query_norm_flag
      qcQrScale: qc_qr_scale
      kcScale: kc_scale
      isQcQrScaleEnable: abs(qc_qr_scale - 1) >= 1 / 2**23
      isKcScaleEnable: abs(kc_scale - 1) >= 1 / 2**23
