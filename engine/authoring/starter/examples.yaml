# yaml-language-server: $schema=../../../schemas/examples.schema.json
examples:
  - id: small
    knobs: {shape: [8, 64]}
    expect: {template: one_core, block_dim: 1}
    rows: [spread.small]

  - id: large
    doc: Each core gets 1,024 elements.
    knobs: {shape: [48, 1024]}
    expect: {template: all_cores, block_dim: 48, tiling_data: {elemsPerCore: 1024}}
    rows: [spread.otherwise]

  - id: integers
    knobs: {dtype: int32}
    expect: {check: x_dtype}
