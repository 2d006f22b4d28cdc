# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Decides whether the cube cores split the tokens (the M axis of the products) or the columns (the N axis).

params:
  split_m_min_tokens:
    value: 8192
    range: [1, 4294967295]
    doc: The minimum token count for split_m, where cores do not wait for each other, but each reads all the weights.
  split_m_max_head_dim:
    value: 128
    range: [1, 4096]
    doc: The maximum head width for split_m, which loads a whole head weight into L1. A higher value needs more L1.

steps:
  - table: template
    rows:
      - id: no-tokens
        when: {empty: query}
        then: {template: empty_query}
      - id: long-mxfp8
        when: {weight_quant: mxfp8, tokens: ">= split_m_min_tokens", core_ratio: 2}
        unless:
          - {bugfix: split_m_wide_head,   when: {head_dim: "> split_m_max_head_dim"}}
          - {bugfix: split_m_empty_cache, when: {empty: cache}}
        then: {template: split_m}
      - id: otherwise
        then: {template: split_n}
