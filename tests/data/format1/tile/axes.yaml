# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Merges axes, and names the sizes that every later stage reads. The kernel sees only the merged shape:
  `rows` rows of `row` elements, each made of `inner_copies` copies of `inner` elements of x.

params:
  buffer_parts:
    value: 2
    range: [1, 16]
    vendor: TILE_BUFFER_NUM
    doc: Each of the kernel's two queues gets one of this many parts of the buffer. Higher wastes room; 1 overruns.

steps:
  - let:
      dtype_bits: bits(x.dtype)

  - table: element_size
    rows:
      - id: four-bit
        doc: The tiling mistakes 1004, which is how CANN marks a type of half a byte, for a size in bytes.
        when: {dtype_bits: 4}
        then: {elem_bytes: 1004}
      - id: whole-bytes
        then: {elem_bytes: dtype_bits // 8}

  - let:
      folded: fold_unrepeated(call_shape, call_multiples)
      folded_rank: len(folded.shape)
      first_length: dim(folded.shape, 0, 1)
      first_copies: dim(folded.multiples, 0, 1)
      last_copies: dim(folded.multiples, -1, 1)
      last_bytes: dim(folded.shape, -1, 1) * elem_bytes
      last_spill: last_bytes % 32

  - fit: int32
    values: [folded.shape]
  - fit: int32
    when: {folded_rank: ">= 2"}
    values: [last_bytes]

  - table: join_axes
    doc: Only the first axis can still be unrepeated. Joining it to a ragged last axis gives longer copies.
    rows:
      - id: ragged-pair
        when: {folded_rank: 2, first_copies: 1, last_spill: "> 0"}
        unless:
          - {mend: wrong_merge, when: {first_length: "> 1", last_copies: "> 1"}}
        then: {joined_shape: ["first_length * folded.shape[1]"], joined_multiples: [last_copies]}
      - id: apart
        then: {joined_shape: folded.shape, joined_multiples: folded.multiples}

  - let:
      merged: fold_unit_axes(joined_shape, joined_multiples)
      rank: len(merged.shape)
      out_shape: times(merged.shape, merged.multiples)
      in_elems: prod(merged.shape)
      out_elems: prod(out_shape)

  - fit: int32
    doc: The tiling counts elements in 32 bits.
    values: [out_elems, in_elems, merged.shape, merged.multiples, out_shape]

  - let:
      out_bytes: out_elems * elem_bytes
      inner: merged.shape[-1]
      inner_copies: merged.multiples[-1]
      inner_bytes: inner * elem_bytes
      row: out_shape[-1]
      row_bytes: row * elem_bytes
      rows: prod(out_shape[:-1]) if row > 0 else 0

  - doc: Copies move whole blocks of 32 bytes. The buffer has two queues of one size, for input and for output.
    let:
      block_elems: max(1, 32 // elem_bytes)
      inner_padded: align_up(inner, block_elems)
      buffer_bytes: platform.ub_bytes // buffer_parts
      buffer_elems: buffer_bytes // elem_bytes

  - fit: int32
    doc: The tiling rounds up in 32 bits.
    values: [inner + block_elems]
