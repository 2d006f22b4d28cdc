# yaml-language-server: $schema=../../schemas/workload.schema.json
doc: Qwen3-235B-A22B, with int8 weights and activations.

model:
  hidden: 4096
  moe_intermediate: 1536
  experts: 128
  active_experts: 8

over:
  # Up to 256 tokens is a decode step; more is a prefill chunk.
  tokens: [1, 4, 16, 64, 256, 1024, 4096, 8192, 16384]
  tp: [1, 2, 4, 8]

calls:
  - id: layer-input
    op: dynamic_quant
    knobs: {tokens: tokens, hidden: hidden}

  - id: routed-input
    doc: Each token is copied to its active experts.
    op: dynamic_quant
    knobs: {tokens: tokens * active_experts, hidden: hidden}

  - id: routed-experts
    doc: Each device holds a tensor-parallel shard of every expert.
    op: dequant_swiglu_quant
    knobs: {tokens: tokens * active_experts, width: 2 * moe_intermediate // tp, groups: experts}
