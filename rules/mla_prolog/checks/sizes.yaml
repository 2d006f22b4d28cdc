# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: Reads the sizes of the model and of the call from the shapes.

steps:
  - table: token_layout
    rows:
      - id: batched
        when: {packed: false}
        then: {batch: "token_x.shape[0]", sequence: "token_x.shape[1]", tokens: batch * sequence}
      - id: packed-with-lengths
        when: {needs_lengths: true}
        then: {batch: "dim(actual_seq_len.shape, 0, 0)", sequence: 0, tokens: "token_x.shape[0]"}
      - id: packed
        then: {batch: 0, sequence: 0, tokens: "token_x.shape[0]"}

  - doc: >-
      A weight of rank 4 is stored in fractals of 16 rows by 32 bytes. Its first axis is the number of fractals in a
      row.
    let:
      token_axes: token_x.shape[:-1]
      hidden: token_x.shape[-1]
      down_unit: 256 // bits(weight_dq.dtype)
      up_unit: 256 // bits(weight_uq_qr.dtype)
      q_lora_rank: weight_dq.shape[1] if weight_dq.rank == 2 else weight_dq.shape[0] * down_unit
      kv_width: weight_dkv_kr.shape[1] if weight_dkv_kr.rank == 2 else weight_dkv_kr.shape[0] * weight_dkv_kr.shape[3]
      heads: weight_uk.shape[0]
      head_dim: weight_uk.shape[1]
      rope_dim: rope_cos.shape[-1]
      kv_lora_rank: kv_width - rope_dim
      query_width: heads * (head_dim + rope_dim)

  - doc: The shape of an unpaged cache is read in the same way, so its first two axes are used as block count and size.
    let:
      cache_blocks: kv_cache.shape[0]
      block_size: kv_cache.shape[1] if kv_cache.rank == 4 else 0
      kv_heads: kv_cache.shape[-2]
      cache_row: kv_cache.shape[-1]

  - fit: uint32
    doc: The tiling keeps only the low 32 bits of a size.
    values: [batch, sequence, tokens, hidden, q_lora_rank, heads, head_dim, rope_dim, query_width, kv_cache.shape]
  - {fit: uint32, when: {kv_lora_rank: "> 0"}, values: [kv_lora_rank]}

  - table: emptiness
    outputs: {empty: [nothing, cache, query]}
    rows:
      - {id: no-tokens, when: {tokens: 0},       then: {empty: query}}
      - {id: no-blocks, when: {cache_blocks: 0}, then: {empty: cache}}
      - {id: otherwise, then: {empty: nothing}}
