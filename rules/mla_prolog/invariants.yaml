# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The limits of the kernels, which hold for all param values. They do not apply to an empty query.

when: {template: not empty_query}

steps:
  - ensure: block_dim_in_range
    require: {block_dim: 1..platform.aic_cores}

  - ensure: cores_launched
    doc: A product can use only the cores that the plan starts.
    require:
      q_down_cores: 1..block_dim
      kv_down_cores: 0..block_dim
      q_up_cores: 1..block_dim
      absorb_cores: 1..block_dim
      vector_cores: 1..core_ratio * block_dim

  - doc: In split_m, each core computes the whole of each product for its own tokens.
    let:
      apart: template == split_m
      q_down_done: q_down_share * (1 if apart else q_down_cores)
      kv_down_done: kv_down_share * (1 if apart else kv_down_cores)
      q_up_done: q_up_share * (1 if apart else q_up_cores)
      absorb_done: absorb_share * (1 if apart else absorb_cores)
  - {ensure: q_down_covered,  require: {q_down_done: ">= q_lora_rank"}}
  - {ensure: kv_down_covered, when: {empty: not cache},  require: {kv_down_done: ">= kv_width"}}
  - {ensure: q_up_covered,    require: {q_up_done: ">= query_width"}}
  - {ensure: absorb_covered,  require: {absorb_done: ">= heads"}}
  - {ensure: tokens_covered,  when: {template: split_m}, require: {(tokens_each - 1) * block_dim + full_cores: tokens}}

  - doc: The key can encode many combinations for which no kernel is built.
    steps:
      - {ensure: key_has_kernel, when: {template: split_m}, require: {weight_quant: mxfp8}}
      - {ensure: key_has_kernel, when: {pipeline: dequant}, require: {weight_quant: not none}}
      - ensure: key_has_kernel
        when: {pipeline: group_compute}
        require: {quant_mode: [partial_plain_kv, partial_per_channel]}
      - {ensure: key_has_kernel, when: {core_mix: one_to_one}, require: {weight_quant: not mxfp8}}
      - {ensure: key_has_kernel, when: {kv_quant: per_tile}, require: {cache_mode: [BSND, TND, PA_BSND]}}
      - ensure: key_has_kernel
        when: {op: MlaProlog}
        require: {weight_quant: [none, partial]}
        waived_by: [v1_no_kernel]
      - ensure: key_has_kernel
        when: {empty: cache}
        require: {quant_mode: not int8_per_tile}
        waived_by: [empty_cache_no_kernel]

  - when: {template: split_m}
    steps:
      - let:
          head_weight_bytes: 2 * head_dim * kv_lora_rank
          head_input_bytes: 2 * head_dim * step_tokens
      - ensure: head_fits
        doc: >-
          The fourth product loads the whole weight of a head into an L1 buffer, and its whole input into an L0A buffer.
        require: {head_weight_bytes: "<= 131072", head_input_bytes: "<= 32768"}
        waived_by: [{bugfix: split_m_wide_head, when: {head_weight_bytes: "> 131072"}}]
      - ensure: workspace_fits
        doc: In every step, each core sets the float32 results of its KV product to 0, even if the cache is empty.
        require: {kv_bytes: ">= 4 * kv_width * step_tokens * block_dim"}
        waived_by: [split_m_empty_cache]

  - when: {template: split_n, weight_quant: mxfp8}
    steps:
      - let:
          kv_tile_bytes: 768 * min(kv_down_share, 128)
      - ensure: scales_survive
        doc: The KV product loads up to 128 columns of 768 bytes into L1. Their scales start at byte 65,536.
        require: {kv_tile_bytes: "<= 65536"}
        waived_by: [{bugfix: mxfp8_few_cores, when: {cores: "< 9"}}]

  - ensure: step_fits
    doc: The kernel loads 256 bytes of each token of a step into an L0A buffer of 32 KiB.
    require: {step_tokens: "<= 128"}

  - ensure: columns_aligned
    doc: The weights are stored in fractals, so the columns of each core must start at a fractal boundary.
    when: {template: split_n, q_down_cores: "> 1"}
    require: {q_down_share: multiple of down_unit}
  - ensure: columns_aligned
    when: {template: split_n, kv_down_cores: "> 1"}
    require: {kv_down_share: multiple of down_unit}

  - ensure: cache_stride_fits
    doc: The kernel writes to an NZ cache with a stride of `block_size - 1`, which has 16 bits.
    when: {cache_mode: [PA_NZ, PA_BLK_NZ], empty: nothing}
    require: {block_size: "<= 65536"}

  - ensure: group_layout_matches
    doc: >-
      The group compute kernel is written for one token and 8 heads of width 128. Each of 8 cube cores computes one
      head, and each of 4 more cores computes the rope parts of two heads.
    when: {pipeline: group_compute}
    require: {tokens: 1, heads: 8, head_dim: 128, q_up_share: 128}

  - doc: Only this kernel reads `step_heads`. It dequantises the heads of one token in steps.
    when: {pipeline: plain, up_dtype: int8}
    steps:
      - ensure: dequant_heads_covered
        doc: The kernel has no shorter last step, so it would continue into the next token.
        require: {heads: multiple of step_heads}
      - doc: >-
          UB holds the norm weights, the scales, and the data of each token for the whole call. In a dequantisation
          step, each element also needs 14 bytes: its input, its scale, a float32 result and a bfloat16 result.
        let:
          gamma_bytes: 2 * (q_lora_rank + kv_lora_rank)
          input_scale_bytes: 4 * (q_lora_rank + kv_width) * quantised_tokens + 4 * q_lora_rank * smoothed
          cache_scale_bytes: 4 * kv_width if kv_quant == per_channel else 32 * (kv_quant != none)
          rope_bytes: 8 * rope_dim * ceil_div(step_tokens, vector_cores)
          token_bytes: 32 * (step_tokens + 7) + align_up(8 * step_tokens, 32) * needs_lengths + rope_bytes
          dequant_bytes: 14 * step_heads * head_dim + 192
          dequant_ub_bytes: gamma_bytes + input_scale_bytes + cache_scale_bytes + token_bytes + dequant_bytes
      - ensure: dequant_step_fits
        doc: The kernel uses 192 KiB of UB on every platform.
        require: {dequant_ub_bytes: "<= 196608"}
        waived_by:
          - {bugfix: size_check_ignored, when: {head_dim: "> 192"}}
          - {bugfix: size_check_ignored, when: {q_lora_rank: "> 2048"}}
