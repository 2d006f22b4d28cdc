# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The key. Both architectures use the same layout.

steps:
  - table: core_mix
    outputs: {core_mix: [one_to_one, one_to_two]}
    rows:
      - {id: one-to-one, when: {core_ratio: 1}, then: {core_mix: one_to_one}}
      - {id: one-to-two, then: {core_mix: one_to_two}}

  - when: {template: not empty_query}
    steps:
      - table: scenario
        outputs: {scenario: [no_quant, quant]}
        rows:
          - {id: no-quant, when: {quant_mode: unquantised}, then: {scenario: no_quant}}
          - {id: quant,    then: {scenario: quant}}
      - key: kernel_key
        fields:
          cache_mode:    {weight: 1,      codes: {BSND: 0, TND: 0, PA_BSND: 1, PA_NZ: 2, PA_BLK_BSND: 3, PA_BLK_NZ: 4}}
          scenario:      {weight: 16,     codes: {no_quant: 1, quant: 2}}
          quant_mode:    {weight: 64}
          pipeline:      {weight: 1024,   codes: {plain: 0, dequant: 1, group_compute: 2}}
          empty:         {weight: 4096,   codes: {nothing: 0, cache: 1}}
          needs_lengths: {weight: 16384}
          template:      {weight: 65536,  codes: {split_n: 0, split_m: 1}}
          core_mix: &mix {weight: 262144, codes: {one_to_one: 6, one_to_two: 7}}

  - when: {template: empty_query}
    steps:
      - table: key_written
        doc: If the check `cv_1_1` fails for an empty query, the vendor does not write the key.
        hit: any
        rows:
          - {id: two-vector-cores, when: {core_ratio: 2}}
          - {id: plainest-call,    when: {quant_mode: unquantised, cache_mode: [PA_BSND, PA_NZ]}}
      - key: empty_query_key
        when: {key_written: true}
        fields:
          empty: {weight: 4096, codes: {query: 2}}
          core_mix: *mix
      - key: unwritten_key
        when: {key_written: false}
        rows:
          - {id: no-kernel, then: {tiling_key: 0}}
