# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Selects the template and the core count.

params:
  one_core_max_bytes:
    value: 4096
    range: [0, 16777216]
    doc: Up to this size, starting more cores takes longer than the work.

steps:
  - let:
      elem_bytes: bits(x.dtype) // 8
      total_bytes: x.size * elem_bytes

  - table: spread
    hit: first
    rows:
      - id: small
        when: {total_bytes: "<= one_core_max_bytes"}
        then: {template: one_core, cores: 1}
      - id: otherwise
        then: {template: all_cores, cores: platform.aiv_cores}

  - let:
      elems_per_core: ceil_div(x.size, cores)
      block_dim: ceil_div(x.size, elems_per_core)
