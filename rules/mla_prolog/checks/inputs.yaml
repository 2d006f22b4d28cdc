# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: The inputs that the modes of the call require, with their dtypes and shapes.

steps:
  - table: cache_addressing
    doc: The axes of a cache before its head axis, and the shape of cache_index.
    rows:
      - id: not-paged
        when: {paged: false}
        then: {cache_axes: token_axes, index_shape: []}
      - id: by-token
        when: {by_block: false}
        then: {cache_axes: [cache_blocks, block_size], index_shape: token_axes}
      - id: by-block
        when: {packed: false}
        then: {cache_axes: [cache_blocks, block_size], index_shape: [batch, "ceil_div(sequence, block_size)"]}
      - id: by-block-packed
        doc: Any length is accepted, because the correct length depends on the values in actual_seq_len.
        then: {cache_axes: [cache_blocks, block_size], index_shape: cache_index.shape}

  - table: scale_layout
    outputs: {scale_dtype: dtype}
    rows:
      - id: microscaled
        doc: One exponent for every 32 elements along the reduction axis of a product.
        when: {weight_quant: mxfp8}
        then:
          scale_dtype: float8_e8m0
          token_scales: [tokens, hidden // 32]
          dq_scales: [q_lora_rank, hidden // 32]
          uq_scales: [query_width, q_lora_rank // 32]
          dkv_scales: [kv_width, hidden // 32]
          norm_scales: [tokens, q_lora_rank // 32]
      - id: whole-axis
        doc: One float for each token, and for each column of a weight.
        then:
          scale_dtype: float32
          token_scales: [tokens, 1]
          dq_scales: [1, q_lora_rank]
          uq_scales: [1, query_width]
          dkv_scales: [1, kv_width]
          norm_scales: [tokens, 1]

  - doc: A weight is a matrix or, at rank 4, an array of fractals, which is its storage layout.
    let:
      dq_shape: >-
        [hidden, q_lora_rank] if weight_dq.rank == 2
        else [q_lora_rank // down_unit, hidden // 16, 16, down_unit]
      uq_shape: >-
        [q_lora_rank, query_width] if weight_uq_qr.rank == 2
        else [query_width // up_unit, q_lora_rank // 16, 16, up_unit]
      dkv_shape: >-
        [hidden, kv_width] if weight_dkv_kr.rank == 2
        else [kv_width // down_unit, hidden // 16, 16, down_unit]

  - let:
      rope_shape: token_axes + [rope_dim]
      kv_shape: cache_axes + [kv_heads, cache_row]
      kr_shape: cache_axes + [kv_heads, rope_dim]
      kv_scales: "[1] if v3 and kv_quant == per_tensor else [1, kv_lora_rank]"
      quantised: weight_quant != none
      quantised_tokens: weight_quant not in [none, partial]
      smoothed: weight_quant not in [none, mxfp8] and smooth_scales_cq.given
      scaled_kv: kv_quant in [per_tensor, per_channel]
      scaled_kr: kv_quant == per_channel
      clipped: quant_mode in [partial_per_tile, int8_per_tile]

  - doc: The formats of these tensors and the shape of token_x are already checked.
    suffix: mismatch
    tensors:
      - {tensor: token_x,           dtype: token_dtype}
      - {tensor: weight_dq,         dtype: token_dtype, shape: dq_shape}
      - {tensor: weight_uq_qr,      dtype: up_dtype,    shape: uq_shape}
      - {tensor: weight_uk,         dtype: bfloat16,    shape: [heads, head_dim, kv_lora_rank]}
      - {tensor: weight_dkv_kr,     dtype: token_dtype, shape: dkv_shape}
      - {tensor: rmsnorm_gamma_cq,  dtype: bfloat16,    shape: [q_lora_rank]}
      - {tensor: rmsnorm_gamma_ckv, dtype: bfloat16,    shape: [kv_lora_rank]}
      - {tensor: rope_sin,          dtype: bfloat16,    shape: rope_shape}
      - {tensor: rope_cos,          dtype: bfloat16,    shape: rope_shape}

  - suffix: mismatch
    format: [ND, NCHW]
    tensors:
      - {tensor: cache_index,            given: paged,            dtype: int64,       shape: index_shape}
      - {tensor: kv_cache,               dtype: kv_dtype, shape: kv_shape}
      - {tensor: kr_cache,               when: {kv_quant: not per_tile}, dtype: kr_dtype, shape: kr_shape}
      - {tensor: dequant_scale_x,        given: quantised_tokens, dtype: scale_dtype, shape: token_scales}
      - {tensor: dequant_scale_w_dq,     given: quantised_tokens, dtype: scale_dtype, shape: dq_scales}
      - {tensor: dequant_scale_w_uq_qr,  given: quantised,        dtype: scale_dtype, shape: uq_scales}
      - {tensor: dequant_scale_w_dkv_kr, given: quantised_tokens, dtype: scale_dtype, shape: dkv_scales}
      - {tensor: quant_scale_ckv,        given: scaled_kv,        dtype: float32,     shape: kv_scales}
      - {tensor: quant_scale_ckr,        given: scaled_kr,        dtype: float32,     shape: [1, rope_dim]}
      - {tensor: smooth_scales_cq,       given: smoothed,         dtype: float32,     shape: [1, q_lora_rank]}
      - {tensor: actual_seq_len,         given: needs_lengths,    dtype: int32,       shape: [batch]}
      - {tensor: k_nope_clip_alpha,      given: clipped,          dtype: float32,     shape: [1]}
