# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: The cache mode, and the tensor ranks that it requires.

steps:
  - check: cache_mode
    doc: V1 and V2 reject their own default value, so a call must set cache_mode.
    when: {v3: false}
    require: {cache_mode: [PA_BSND, PA_NZ]}

  - when: {v3: true}
    steps:
      - {check: cache_mode,            require: {cache_mode: [BSND, TND, PA_BSND, PA_NZ, PA_BLK_BSND, PA_BLK_NZ]}}
      - {check: cache_mode_token_rank, when: {cache_mode: TND},     require: {token_x.rank: 2}}
      - {check: cache_mode_token_rank, when: {cache_mode: BSND},    require: {token_x.rank: 3}}
      - {check: cache_mode_cache_rank, when: {cache_mode: TND},     require: {kv_cache.rank: 3}}
      - {check: cache_mode_cache_rank, when: {cache_mode: not TND}, require: {kv_cache.rank: 4}}
      - {check: per_tile_cache_mode,   when: {kv_quant: per_tile},  require: {cache_mode: [BSND, TND, PA_BSND]}}

  - doc: >-
      Packed tokens have no batch axis. A paged cache is addressed through cache_index, by token or by block. To find
      the blocks of packed tokens, the kernel needs the length of each sequence.
    let:
      packed: token_x.rank == 2
      paged: cache_mode not in [BSND, TND]
      by_block: cache_mode in [PA_BLK_BSND, PA_BLK_NZ]
      needs_lengths: packed and by_block
