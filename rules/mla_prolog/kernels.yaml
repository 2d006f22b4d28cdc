# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Rejects the valid calls that have no kernel.

steps:
  - when: {core_ratio: 1}
    steps:
      - check: cv_1_1
        doc: With one vector core per cube core, the vendor supports only unquantised calls with PA_BSND or PA_NZ.
        when: {empty: not query}
        require: &plainest {quant_mode: unquantised, cache_mode: [PA_BSND, PA_NZ]}
      - {check: cv_1_1, bugfix: empty_query_key, when: {empty: query}, require: *plainest}

  - check: no_kernel
    bugfix: v1_no_kernel
    doc: V1 has no kernel for int8 tokens. Only V2 and V3 have one.
    when: {op: MlaProlog, empty: not query}
    require: {weight_quant: [none, partial]}

  - check: no_kernel
    bugfix: empty_cache_no_kernel
    doc: Every other quant mode has a kernel for an empty cache.
    when: {empty: cache}
    require: {quant_mode: not int8_per_tile}
