# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The workspace holds the intermediate results of the products for one step of tokens.

when: {template: not empty_query}
otherwise: {workspace: platform.lib_workspace_bytes}

steps:
  - table: down_results
    doc: The size in bytes of one result element of a down projection.
    rows:
      - {id: accumulators, when: {quantised_tokens: true}, then: {down_bytes: 4}}
      - {id: bfloat16,     then: {down_bytes: 2}}

  - table: workspace_copies
    doc: In split_m, each core needs its own copy.
    rows:
      - {id: one-a-core, when: {template: split_m}, then: {copies: cores, kv_copies: kv_down_cores}}
      - {id: shared,     then: {copies: 1, kv_copies: 1}}

  - doc: >-
      The bytes per token. The result of the first product is stored before and after normalisation. That of the third
      is stored as accumulators and, without the rope part, as bfloat16. That of the fourth is stored only if it must
      still be quantised. A pipeline that dequantises also stores a 32-byte block for the scale of the token.
    let:
      q_down_bytes: q_lora_rank * (down_bytes + 2)
      kv_down_bytes: kv_width * down_bytes
      q_up_bytes: 4 * query_width + 2 * heads * head_dim
      absorb_bytes: 2 * heads * kv_lora_rank if kv_quant == per_tensor else 0
      scale_bytes: 0 if pipeline == plain else 32

  - let:
      query_bytes: step_tokens * copies * (q_down_bytes + q_up_bytes + absorb_bytes + scale_bytes)
      kv_bytes: step_tokens * kv_copies * kv_down_bytes
      workspace: platform.lib_workspace_bytes + query_bytes + kv_bytes
