# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: The sizes that the kernels support.

params:
  max_batch:
    value: 65536
    range: [1, 4294967295]
    vendor: MAX_B_SIZE
    doc: The maximum number of sequences in a call. A higher value accepts batches that the vendor does not support.
  min_block_size:
    value: 16
    range: [1, 65536]
    vendor: MIN_BLOCK_SIZE
    doc: >-
      The minimum number of tokens in a block of a paged cache. Smaller blocks waste less memory, but need a longer
      index.
  max_block_size:
    value: 1024
    range: [1, 1048576]
    vendor: MAX_BLOCK_SIZE
    doc: >-
      The maximum number of tokens in a block of a paged cache. A higher value accepts blocks that the vendor does not
      support. For an NZ cache, the limit of the kernel is 65,536.

steps:
  - {check: batch,      require: {batch: "<= max_batch"}}
  - {check: he,         require: {hidden: [1024, 2048, 3072, 4096, 5120, 6144, 7168, 7680, 8192]}}
  - {check: n,          require: {heads: [1, 2, 4, 8, 16, 32, 64, 128]}}
  - {check: hckv,       require: {kv_lora_rank: 512}}
  - {check: dr,         require: {rope_dim: 64}}
  - {check: nkv,        require: {kv_heads: 1}}
  - {check: block_size, when: {paged: true}, require: {block_size: min_block_size..max_block_size and multiple of 16}}

  - when: {v3: true}
    steps:
      - {check: hcq,   bugfix: size_check_ignored, require: {q_lora_rank: [1536, 2048]}}
      - {check: d,     bugfix: size_check_ignored, require: {head_dim: [128, 192]}}
      - {check: dtile, bugfix: size_check_ignored, when: {kv_quant: per_tile},     require: {cache_row: 656}}
      - {check: dtile, bugfix: size_check_ignored, when: {kv_quant: not per_tile}, require: {cache_row: kv_lora_rank}}

  - when: {v3: false}
    steps:
      - {check: hcq,   bugfix: size_check_ignored, require: {q_lora_rank: 1536}}
      - {check: d,     bugfix: size_check_ignored, require: {head_dim: 128}}
      - {check: dtile, bugfix: short_cache_row,    require: {cache_row: ">= kv_lora_rank"}}

  - doc: The caches are updated in place.
    infer:
      kv_cache_out: {dtype: kv_cache.dtype, shape: kv_cache.shape}
      kr_cache_out: {dtype: kr_cache.dtype, shape: kr_cache.shape}

  - doc: A row of a per-tile cache also holds the rope part, so kr_cache must be empty.
    when: {kv_quant: per_tile}
    steps:
      - {check: kr_cache_not_empty,     require: {kr_cache.size: 0}}
      - {check: kr_cache_out_not_empty, require: {kr_cache_out.size: 0}}

  - when: {needs_lengths: true}
    steps:
      - {check: cache_index_missing,     require: {cache_index.given: true}}
      - {check: cache_index_packed_rank, require: {cache_index.rank: 1}}
