# yaml-language-server: $schema=../../schemas/workload.schema.json
doc: GLM-5, with int8 weights and activations. MLA uses MXFP8 on the SoCs that support it.

model:
  hidden: 6144
  dense_intermediate: 12288
  moe_intermediate: 2048
  experts: 256
  active_experts: 8
  heads: 64
  q_lora_rank: 2048
  nope_dim: 192
  rope_dim: 64

over:
  # Up to 256 tokens is a decode step; more is a prefill chunk.
  tokens: [1, 4, 16, 64, 256, 1024, 4096, 8192, 16384]
  tp: [1, 2, 4, 8, 16]

calls:
  - id: layer-input
    op: dynamic_quant
    knobs: {tokens: tokens, hidden: hidden}

  - id: query-latent
    op: dynamic_quant
    knobs: {tokens: tokens, hidden: q_lora_rank}

  - id: mla
    op: mla_prolog
    knobs:
      tokens: tokens
      hidden: hidden
      heads: heads // tp
      q_lora_rank: q_lora_rank
      head_dim: nope_dim
      weight_quant: mxfp8 if platform.arch == 3510 and platform.aic_cores > 8 else int8

  - id: rope-table
    doc: Repeats the rotary angles of rope_dim // 2 elements to the full rope_dim.
    op: tile
    knobs: {shape: [tokens, 1, rope_dim // 2], multiples: [1, 1, 2], dtype: bfloat16}

  - id: dense-mlp
    op: dequant_swiglu_quant
    knobs: {tokens: tokens, width: 2 * dense_intermediate // tp, groups: 0, quant_scale: absent}

  - id: shared-expert
    op: dequant_swiglu_quant
    knobs: {tokens: tokens, width: 2 * moe_intermediate // tp, groups: 0, quant_scale: absent}

  - id: routed-input
    doc: Each token is copied to its active experts.
    op: dynamic_quant
    knobs: {tokens: tokens * active_experts, hidden: hidden}

  - id: routed-experts
    doc: Each device holds a tensor-parallel shard of every expert.
    op: dequant_swiglu_quant
    knobs: {tokens: tokens * active_experts, width: 2 * moe_intermediate // tp, groups: experts}
