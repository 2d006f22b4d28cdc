# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Refuses the calls whose element counts overflow in the vendor's code. An empty output has sizes of 0, but the tiling
  multiplies its way there in 32 bits, and can overflow before it meets the axis that is empty.

when: {out_elems: 0}

steps:
  - candidates: call_spans
    doc: Merging multiplies the lengths of unrepeated axes from the right.
    for: {pair: range(call_rank * call_rank)}
    let:
      start: pair // call_rank
      stop: pair % call_rank + 1
      unrepeated: "call_multiples[start + 1:stop] == pad_left([], stop - start - 1)"
      next_copies: "dim(call_multiples, stop, 0)"
      size: "prod(call_shape[start:stop])"
    where: {stop: "> start", unrepeated: true, next_copies: not 1}
  - {search: folding, in: call_spans, pick: {max: size}}

  - let:
      joined_rank: len(joined_shape)
  - candidates: unit_spans
    doc: It multiplies the multiples of unit axes from the left.
    for: {pair: range(joined_rank * joined_rank)}
    let:
      start: pair // joined_rank
      stop: pair % joined_rank + 1
      all_units: "joined_shape[start:stop] == pad_left([], stop - start)"
      length_before: "joined_shape[start - 1] if start > 0 else 0"
      size: "prod(joined_multiples[start:stop])"
    where: {stop: "> start", all_units: true, length_before: not 1}
  - {search: joining, in: unit_spans, pick: {max: size}}

  - candidates: leading_axes
    doc: The two totals are multiplied from the left.
    for: {count: "range(1, rank + 1)"}
    let:
      size: "max(prod(merged.shape[:count]), prod(out_shape[:count]))"
  - {search: counting, in: leading_axes, pick: {max: size}}

  - candidates: outer_spans
    doc: A period is multiplied from the axis after a repeated one up to the rows, and last by the repeated axis itself.
    for: {pair: range(rank * rank)}
    let:
      start: pair // rank
      stop: pair % rank
      gain: merged.multiples[start]
      size: "prod(out_shape[start + 1:stop]) * (max(out_shape[start], 1) if stop == rank - 1 else 1)"
    where: {stop: "> start", gain: "> 1"}
  - {search: repeating, in: outer_spans, pick: {max: size}}

  - fit: int32
    values: [folding.size, joining.size, counting.size, repeating.size]
