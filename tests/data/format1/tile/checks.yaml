# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: Refuses what the vendor refuses, in the vendor's order.

steps:
  - tensors:
      - {tensor: multiples, when: {multiples.size: "> 0"}, dtype: [int32, int64]}

  - check: multiples_shape
    when: {multiples.has_value: true}
    require: {multiples.shape: ["len(multiples.value)"]}

  - check: multiples_negative
    require: {"lowest(multiples.value, 0)": ">= 0"}

  - doc: The shorter of the shape and the multiples gets leading ones.
    let:
      call_rank: max(x.rank, len(multiples.value))
      call_shape: pad_left(x.shape, call_rank)
      call_multiples: pad_left(multiples.value, call_rank)

  - when: {y.given: true}
    tensors:
      - {tensor: y, dtype: x.dtype}
      - {tensor: y, when: {multiples.has_value: true}, shape: "times(call_shape, call_multiples)"}

  - {check: core_num, require: {platform.aiv_cores: "> 0"}}
  - {check: ub_size,  require: {platform.ub_bytes: "> 0"}}

  - check: multiples_value
    doc: The plan depends on the multiples, so the call must give their `value`.
    require: {multiples.has_value: true}

  - fit: int32
    doc: The tiling narrows its inputs to 32 bits.
    values: [call_shape, call_multiples, platform.ub_bytes, platform.aiv_cores, platform.aic_cores]
