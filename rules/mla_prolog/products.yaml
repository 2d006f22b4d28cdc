# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Splits the four matrix products. Each product gets a per-core size (`*_share`) and a number of cores. A per-core
  number of columns is a multiple of the fractal width.

when: {template: not empty_query}

params:
  q_down_min_columns:
    value: 64
    range: [1, 4096]
    doc: >-
      The minimum columns per core in the down projection of the query. It must be a multiple of the fractal width,
      which is 16 for bfloat16 and 32 for other dtypes. A lower value uses more cores, and each core reads all tokens.
  kv_down_columns:
    value: 64
    range: [1, 4096]
    vendor: baseN
    doc: >-
      The columns per core in the KV down projection, on a large SoC. It must divide 576, and be a multiple of the
      fractal width. A lower value needs more cores.
  kv_down_min_cores:
    value: 9
    range: [1, 1024]
    doc: >-
      The minimum number of cube cores at which `kv_down_columns` is used. With fewer cores, the columns are distributed
      evenly, so a higher value does that on more SoCs.
  mxfp8_max_kv_columns:
    value: 64
    range: [1, 4096]
    doc: >-
      The maximum columns per core in the KV down projection, for split_n with MXFP8. A higher value accepts smaller
      SoCs, but the weight can then overflow its space in L1.
  group_size:
    value: 8
    range: [1, 1024]
    vendor: GROUP_COMPUTE_CUBE_NUM_PER_GROUP
    doc: >-
      The number of cube cores that compute the heads without their rope part, in group compute. A higher value leaves
      fewer cores for the rope part. The kernel needs one core for each of its 8 heads.

steps:
  - table: q_down
    doc: The first product, token_x times weight_dq.
    rows:
      - id: whole
        when: {template: split_m}
        then: {q_down_share: q_lora_rank, q_down_cores: cores}
      - id: by-columns
        then:
          q_down_share: max(align_up(ceil_div(q_lora_rank, cores), down_unit), q_down_min_columns)
          q_down_cores: ceil_div(q_lora_rank, q_down_share)

  - table: kv_down
    doc: The second product, token_x times weight_dkv_kr. Its result is written only to the cache.
    rows:
      - id: no-cache
        when: {empty: cache}
        then: {kv_down_share: 0, kv_down_cores: 0}
      - id: whole
        when: {template: split_m}
        then: {kv_down_share: kv_width, kv_down_cores: cores}
      - id: fixed-share
        when: {cores: ">= kv_down_min_cores"}
        then: {kv_down_share: kv_down_columns, kv_down_cores: kv_width // kv_down_columns}
      - id: few-cores
        then:
          kv_down_share: align_up(ceil_div(kv_width, cores), down_unit)
          kv_down_cores: ceil_div(kv_width, kv_down_share)

  - check: mxfp8_cores
    bugfix: mxfp8_few_cores
    doc: There are too few cube cores for MXFP8, so the weights of a core would overwrite their scales.
    when: {template: split_n, weight_quant: mxfp8}
    require: {kv_down_share: "<= mxfp8_max_kv_columns"}

  - table: q_up
    doc: >-
      The third product, the normalised result of the first times weight_uq_qr. It gives each head with its rope part.
    rows:
      - id: whole
        when: {template: split_m}
        then: {q_up_share: query_width, q_up_cores: cores}
      - id: in-groups
        accept: {dead-row: It applies only after the unreachable row `pipeline.group-compute`.}
        when: {pipeline: group_compute}
        then:
          q_up_share: ceil_div(heads, group_size) * head_dim
          q_up_cores: ceil_div(query_width, q_up_share)
      - id: by-heads
        when: {pipeline: dequant}
        then:
          q_up_share: ceil_div(heads, cores) * (head_dim + rope_dim)
          q_up_cores: ceil_div(query_width, q_up_share)
      - id: by-columns
        then:
          q_up_share: align_up(ceil_div(query_width, cores), up_unit)
          q_up_cores: ceil_div(query_width, q_up_share)

  - table: absorb
    doc: The fourth product, each head times its own matrix in weight_uk. Here the per-core size is a number of heads.
    rows:
      - id: whole
        when: {template: split_m}
        then: {absorb_share: heads, absorb_cores: cores}
      - id: by-heads
        then:
          absorb_share: ceil_div(heads, cores)
          absorb_cores: ceil_div(heads, absorb_share)

  - tiling_data: MlaPrologBaseParams
    fields:
      mm1SingleCoreN: q_down_share
      mm1BlockNum: q_down_cores
      mm2SingleCoreN: kv_down_share
      mm2BlockNum: kv_down_cores
      mm3SingleCoreN: q_up_share
      mm3BlockNum: q_up_cores
      mm4SingleCoreBatch: absorb_share
      mm4BlockNum: absorb_cores
