# yaml-language-server: $schema=../../schemas/workload.schema.json
doc: GPT-OSS-120B, with int8 weights and activations.

model:
  hidden: 2880
  moe_intermediate: 2880
  experts: 128
  active_experts: 4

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
    doc: Expert parallelism. The experts and the rows are distributed evenly over the devices.
    op: dequant_swiglu_quant
    knobs:
      tokens: ceil_div(tokens * active_experts, tp)
      width: 2 * moe_intermediate
      groups: experts // tp
      bias: float32
      swiglu_mode: 1
