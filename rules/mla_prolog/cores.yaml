# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Selects the pipeline, the number of cores, and the numbers of tokens and heads in a step.

params:
  max_step_tokens:
    value: 128
    range: [1, 4096]
    doc: >-
      The maximum number of tokens in one step. A higher value reads the weights less often, but needs more on-chip
      memory. L0A holds at most 128 tokens.
  dequant_min_heads:
    value: 8
    range: [1, 1024]
    vendor: GROUP_COMPUTE_N_SIZE
    doc: >-
      The minimum number of int8 heads at which each core processes whole heads. With a lower value, more calls overlap
      dequantisation with the product, but more cores are idle.
  fast_head_dim:
    value: 128
    range: [1, 4096]
    vendor: HIGH_THROUGHPUT__D_SIZE
    doc: The head width that uses `fast_dequant_heads`, the larger dequantisation step. A wider head needs more UB.
  fast_dequant_heads:
    value: 64
    range: [1, 1024]
    doc: >-
      The number of heads in a dequantisation step, if the head width is `fast_head_dim`. A higher value gives fewer
      steps, but needs more UB. In the `plain` pipeline with int8 heads, the step must divide the head count.
  other_dequant_heads:
    value: 16
    range: [1, 1024]
    doc: The same number, for all other head widths. A higher value gives fewer steps, but needs more UB.
  group_tokens:
    value: 1
    range: [0, 4096]
    vendor: GROUP_COMPUTE_T_SIZE
    doc: >-
      The token count that selects group compute, which uses fewer cores to reduce the latency of decoding. The kernel
      supports only 1 token.
  group_heads:
    value: 8
    range: [1, 1024]
    vendor: GROUP_COMPUTE_N_SIZE
    doc: >-
      The head count that selects group compute. With `group_size` heads, each core of a group gets one head. The kernel
      supports only 8 query heads.
  group_min_cube_cores:
    value: 16
    range: [1, 1024]
    vendor: GROUP_COMPUTE_MIN_AIC_NUM
    doc: >-
      The minimum number of cube cores for group compute. If it is below `group_cube_cores`, a plan can need more cores
      than the SoC has.
  group_min_vector_cores:
    value: 32
    range: [1, 2048]
    vendor: GROUP_COMPUTE_MIN_AIV_NUM
    doc: The minimum number of vector cores for group compute. A higher value limits group compute to larger SoCs.
  group_cube_cores:
    value: 16
    range: [1, 1024]
    doc: The number of cube cores that group compute starts, each with two vector cores. The other cores are idle.

steps:
  - table: pipeline
    outputs: {pipeline: [plain, dequant, group_compute]}
    rows:
      - id: group-compute
        doc: >-
          This row is never selected, because the check `nkv` accepts only one KV head. The vendor probably meant the
          query heads. To try that, replace `kv_heads` with `heads`.
        accept: {dead-row: It is also unreachable in the vendor's code. Its kernels are still built.}
        when:
          quant_mode: [partial_plain_kv, partial_per_channel]
          tokens: group_tokens
          kv_heads: group_heads
          platform.aic_cores: ">= group_min_cube_cores"
          platform.aiv_cores: ">= group_min_vector_cores"
          core_ratio: 2
        then: {pipeline: group_compute, cores: group_cube_cores}
      - id: many-int8-heads
        doc: The vector cores dequantise one head while the cube cores compute the next.
        when: {up_dtype: int8, heads: ">= dequant_min_heads"}
        then: {pipeline: dequant, cores: platform.aic_cores}
      - id: float8
        when: {up_dtype: [float8_e4m3fn, hifloat8]}
        then: {pipeline: dequant, cores: platform.aic_cores}
      - id: otherwise
        then: {pipeline: plain, cores: platform.aic_cores}

  - table: dequant_step
    rows:
      - {id: fast-width, when: {head_dim: fast_head_dim}, then: {step_heads: "min(heads, fast_dequant_heads)"}}
      - {id: otherwise,  then: {step_heads: "min(heads, other_dequant_heads)"}}

  - let:
      step_tokens: min(tokens, max_step_tokens)
      vector_cores: min(step_tokens, platform.aiv_cores)

  - fit: uint32
    doc: The tiling rounds up in 32 bits.
    when: {template: split_m}
    values: [tokens + cores - 1]

  - table: token_shares
    doc: In split_m, each of the first `full_cores` cores gets `tokens_each` tokens. The others get one token fewer.
    hit: unique
    rows:
      - id: none
        when: {template: empty_query}
        then: {block_dim: 1, tokens_each: 0, full_cores: 0}
      - id: shared
        when: {template: split_n}
        then: {block_dim: cores, tokens_each: 0, full_cores: 0}
      - id: dealt-out
        when: {template: split_m}
        then: {block_dim: cores, tokens_each: "ceil_div(tokens, cores)", full_cores: "last_piece(tokens, cores)"}

  - tiling_data: MlaPrologBaseParams
    fields:
      stepBatchSize: step_tokens
      stepNumHeadDequant: step_heads
      vectorBlockNum: vector_cores
      mSubSize: tokens_each
      mSubCoreNum: full_cores
