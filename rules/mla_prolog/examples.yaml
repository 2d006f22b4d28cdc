# yaml-language-server: $schema=../../schemas/examples.schema.json
doc: Calls and their expected results. `rows` lists the table rows that an example must select.

examples:
  # Each template.

  - id: deepseek-prefill
    doc: Each token needs 138,368 bytes of workspace, and a step has 128 tokens.
    knobs: {tokens: 4096}
    expect:
      template: split_n
      tiling_key: 1835025
      block_dim: 32
      workspace: 34488320
      tiling_data: {stepBatchSize: 128, stepNumHeadDequant: 64, vectorBlockNum: 64, mm1SingleCoreN: 64, mm1BlockNum: 24,
                    mm2SingleCoreN: 64, mm2BlockNum: 9, mm3SingleCoreN: 768, mm3BlockNum: 32, mm4SingleCoreBatch: 4,
                    mm4BlockNum: 32}
    rows: [template.otherwise, pipeline.otherwise, q_down.by-columns, kv_down.fixed-share, q_up.by-columns,
           absorb.by-heads]

  - id: long-mxfp8-prefill
    doc: Each of the 32 cores has its own workspace, of 142,624 bytes for each of 128 tokens.
    knobs: {tokens: 8192, weight_quant: mxfp8}
    expect:
      template: split_m
      tiling_key: 1902049
      block_dim: 32
      workspace: 600965120
      tiling_data: {mSubSize: 256, mSubCoreNum: 32, mm1SingleCoreN: 1536, mm2SingleCoreN: 576, mm3SingleCoreN: 24576,
                    mm4SingleCoreBatch: 128}
    rows: [template.long-mxfp8, workspace_copies.one-a-core]

  - id: one-token-short-of-split-m
    knobs: {tokens: 8191, weight_quant: mxfp8}
    expect: {template: split_n, tiling_key: 1836513, workspace: 35033088}
    rows: [pipeline.float8, q_up.by-heads]

  - id: one-token-left-over
    knobs: {tokens: 8193, weight_quant: mxfp8}
    expect: {template: split_m, tiling_data: {mSubSize: 257, mSubCoreNum: 1}}

  - id: split-m-sooner
    knobs: {tokens: 4096, weight_quant: mxfp8}
    set: {split_m_min_tokens: 4096}
    expect: {template: split_m, tiling_data: {mSubSize: 128}}

  - id: no-tokens
    knobs: {tokens: 0, weight_quant: int8}
    expect:
      template: empty_query
      tiling_key: 1843200
      block_dim: 1
      workspace: 16777216
      tiling_data: {mm1BlockNum: 0}

  # Core counts and per-core sizes.

  - id: glm5-decode
    knobs:
      tokens: 48
      hidden: 6144
      heads: 64
      q_lora_rank: 2048
      head_dim: 192
      weight_quant: int8
      kv_quant: per_tile
    platform: Ascend910_9362
    expect:
      tiling_key: 1836449
      block_dim: 20
      tiling_data: {dtileSize: 656, stepNumHeadDequant: 16, vectorBlockNum: 40, mm1SingleCoreN: 128, mm1BlockNum: 16,
                    mm3SingleCoreN: 1024, mm3BlockNum: 16, mm4SingleCoreBatch: 4, mm4BlockNum: 16}
    rows: [quant_mode.int8-per-tile, pipeline.many-int8-heads, dequant_step.otherwise]

  - id: too-few-heads-to-overlap
    knobs: {heads: 4, weight_quant: partial}
    expect: {tiling_key: 1835105, tiling_data: {mm3SingleCoreN: 32, mm3BlockNum: 24, mm4BlockNum: 4}}
    rows: [pipeline.otherwise]

  - id: four-cube-cores
    knobs: {tokens: 16}
    platform: Ascend950PR_950z
    expect: {block_dim: 4, tiling_data: {mm1SingleCoreN: 384, mm2SingleCoreN: 144, mm2BlockNum: 4}}
    rows: [kv_down.few-cores]

  - id: one-vector-core-each
    knobs: {aiv_cores: 32}
    expect: {template: split_n, tiling_key: 1572881}

  - id: one-vector-core-each-and-no-tokens
    knobs: {tokens: 0, aiv_cores: 32}
    expect: {template: empty_query, tiling_key: 1581056}

  - id: group-compute-brought-to-life
    doc: All four products are split for 16 cores, although the SoC has 32.
    knobs: {tokens: 1, heads: 8, weight_quant: partial}
    set: {group_heads: 1}
    expect:
      tiling_key: 1837153
      block_dim: 16
      workspace: 16792736
      tiling_data: {mm1SingleCoreN: 96, mm1BlockNum: 16, mm2BlockNum: 9, mm3SingleCoreN: 128, mm3BlockNum: 12,
                    mm4BlockNum: 8}
    rows: [pipeline.group-compute, q_up.in-groups]

  # Quant modes. The key is 1836065 plus 64 times the number of the mode.

  - {id: partial,             knobs: {weight_quant: partial, smooth: true},          expect: {tiling_key: 1836129}}
  - {id: partial-per-channel, knobs: {weight_quant: partial, kv_quant: per_channel}, expect: {tiling_key: 1836193}}
  - {id: partial-per-tile,    knobs: {weight_quant: partial, kv_quant: per_tile},    expect: {tiling_key: 1836385}}
  - {id: int8,                knobs: {weight_quant: int8, query_norm: true},         expect: {tiling_key: 1836257}}
  - {id: mxfp8-per-tensor,    knobs: {weight_quant: mxfp8, kv_quant: per_tensor},    expect: {tiling_key: 1836577}}
  - {id: mxfp8-per-tile,      knobs: {weight_quant: mxfp8, kv_quant: per_tile},      expect: {tiling_key: 1836641}}
  - {id: fp8,                 knobs: {weight_quant: fp8},                            expect: {tiling_key: 1836705}}
  - {id: fp8-per-tensor,      knobs: {weight_quant: fp8, kv_quant: per_tensor},      expect: {tiling_key: 1836769}}
  - {id: fp8-per-tile,        knobs: {weight_quant: fp8, kv_quant: per_tile},        expect: {tiling_key: 1836961}}
  - {id: hif8,                knobs: {weight_quant: hif8},                           expect: {tiling_key: 1836833}}
  - {id: hif8-per-tensor,     knobs: {weight_quant: hif8, kv_quant: per_tensor},     expect: {tiling_key: 1836897}}
  - {id: hif8-per-tile,       knobs: {weight_quant: hif8, kv_quant: per_tile},       expect: {tiling_key: 1837025}}

  - id: int8-per-tensor
    doc: The query is stored in the workspace until it is quantised, which adds 131,072 bytes per token.
    knobs: {tokens: 1, weight_quant: int8, kv_quant: per_tensor}
    expect: {tiling_key: 1836321, workspace: 17050912, tiling_data: {kvQuantMode: 1, qcQrScale: 1.0}}

  # V1 and V2 derive the same modes from the dtypes.

  - id: v1
    knobs: {op: MlaProlog}
    expect: {tiling_key: 1835025}

  - id: v1-partial
    knobs: {op: MlaProlog, weight_quant: partial}
    expect: {tiling_key: 1836129}

  - id: v1-partial-per-channel
    knobs: {op: MlaProlog, weight_quant: partial, kv_quant: per_channel}
    expect: {tiling_key: 1836193}

  - id: v2-int8
    knobs: {op: MlaPrologV2, weight_quant: int8}
    expect: {tiling_key: 1836257}

  - id: v2-int8-per-tensor
    knobs: {op: MlaPrologV2, weight_quant: int8, kv_quant: per_tensor}
    expect: {tiling_key: 1836321, tiling_data: {kvQuantMode: 0, qcQrScale: 0.0}}

  # Cache modes.

  - id: bsnd
    knobs: {cache_mode: BSND, batch: 4, tokens: 8}
    expect: {tiling_key: 1835024, tiling_data: {blockNum: 4, blockSize: 8}}

  - id: tnd
    knobs: {cache_mode: TND, tokens: 32}
    expect: {tiling_key: 1835024, tiling_data: {blockNum: 32, blockSize: 0}}

  - id: pa-nz
    knobs: {cache_mode: PA_NZ}
    expect: {tiling_key: 1835026}

  - id: indexed-by-block
    knobs: {cache_mode: PA_BLK_BSND, batch: 2, tokens: 200}
    expect: {tiling_key: 1835027, tiling_data: {batchSize: 2, seq1Size: 200, tokenSize: 400}}

  - id: indexed-by-block-and-packed
    knobs: {cache_mode: PA_BLK_NZ, tokens: 200}
    expect: {tiling_key: 1851412, tiling_data: {batchSize: 1, seq1Size: 0, tokenSize: 200}}

  - id: empty-cache
    knobs: {cache_blocks: 0}
    expect:
      template: split_n
      tiling_key: 1839121
      workspace: 34488320
      tiling_data: {mm2SingleCoreN: 0, mm2BlockNum: 0}

  # Each fault, first with the vendor's plan and then with the bugfix.

  - id: size-check-ignored-vendor
    knobs: &small_rank {q_lora_rank: 128}
    vendor: true
    expect: {template: split_n, tiling_data: {headSizeCq: 128}, faults: [size_check_ignored]}

  - id: size-check-ignored
    knobs: *small_rank
    expect: {check: hcq, faults: [size_check_ignored]}

  - id: size-check-ignored-head
    knobs: {head_dim: 160}
    expect: {check: d, faults: [size_check_ignored]}

  - id: size-check-ignored-row
    knobs: {cache_row: 256}
    expect: {check: dtile, faults: [size_check_ignored]}

  - id: short-cache-row-vendor
    knobs: &short_row {op: MlaProlog, cache_row: 256}
    vendor: true
    expect: {template: split_n, tiling_data: {dtileSize: 256}, faults: [short_cache_row]}

  - id: short-cache-row
    knobs: *short_row
    expect: {check: dtile, faults: [short_cache_row]}

  - id: empty-query-key-vendor
    knobs: &unserved {tokens: 0, cache_mode: TND, aiv_cores: 32}
    vendor: true
    expect: {template: empty_query, tiling_key: 0, faults: [empty_query_key]}

  - id: empty-query-key
    knobs: *unserved
    expect: {check: cv_1_1, faults: [empty_query_key]}

  - id: v1-no-kernel-vendor
    knobs: &v1_int8 {op: MlaProlog, weight_quant: int8}
    vendor: true
    expect: {tiling_key: 1836257, faults: [v1_no_kernel]}

  - id: v1-no-kernel
    knobs: *v1_int8
    expect: {check: no_kernel, faults: [v1_no_kernel]}

  - id: empty-cache-no-kernel-vendor
    knobs: &no_tiles {weight_quant: int8, kv_quant: per_tile, cache_blocks: 0}
    vendor: true
    expect: {tiling_key: 1840545, faults: [empty_cache_no_kernel]}

  - id: empty-cache-no-kernel
    knobs: *no_tiles
    expect: {check: no_kernel, faults: [empty_cache_no_kernel]}

  - id: split-m-wide-head-vendor
    knobs: &wide_head {tokens: 8192, head_dim: 192, weight_quant: mxfp8}
    vendor: true
    expect: {template: split_m, faults: [split_m_wide_head]}

  - id: split-m-wide-head
    knobs: *wide_head
    expect: {template: split_n, faults: [split_m_wide_head]}

  - id: split-m-empty-cache-vendor
    knobs: &no_blocks {tokens: 8192, cache_blocks: 0, weight_quant: mxfp8}
    vendor: true
    expect: {template: split_m, tiling_key: 1906145, tiling_data: {mm2BlockNum: 0}, faults: [split_m_empty_cache]}

  - id: split-m-empty-cache
    knobs: *no_blocks
    expect: {template: split_n, faults: [split_m_empty_cache]}

  - id: mxfp8-few-cores-vendor
    knobs: {weight_quant: mxfp8}
    platform: Ascend950DT_950x
    vendor: true
    expect: {template: split_n, tiling_data: {mm2SingleCoreN: 96, mm2BlockNum: 6}, faults: [mxfp8_few_cores]}

  - id: mxfp8-few-cores
    knobs: {weight_quant: mxfp8}
    platform: Ascend950DT_950x
    expect: {check: mxfp8_cores, faults: [mxfp8_few_cores]}

  # Rejections, and param values that break an invariant.

  - id: mxfp8-on-arch-2201
    knobs: {weight_quant: mxfp8, arch: 2201}
    expect: {check: weight_quant_mode}

  - id: only-cache-quantised
    knobs: {kv_quant: per_tensor}
    expect: {check: quant_mode_pairing}

  - id: ninety-six-heads
    knobs: {heads: 96}
    expect: {check: n}

  - id: eight-kv-heads
    knobs: {kv_heads: 8}
    expect: {check: nkv}

  - id: quantised-one-to-one
    knobs: {weight_quant: int8, aiv_cores: 32}
    expect: {check: cv_1_1}

  - id: too-many-tokens
    knobs: {batch: 65536, tokens: 65536}
    expect: {check: overflow}

  - id: columns-left-out
    knobs: {tokens: 1}
    set: {kv_down_columns: 128}
    expect: {check: kv_down_covered}

  - id: too-many-shares
    knobs: {tokens: 1}
    set: {kv_down_columns: 16}
    expect: {check: cores_launched}

  - id: wide-head-let-in
    knobs: *wide_head
    set: {split_m_max_head_dim: 192}
    expect: {check: head_fits}

  - id: wide-mxfp8-share-let-in
    knobs: {weight_quant: mxfp8}
    platform: Ascend950DT_950x
    set: {mxfp8_max_kv_columns: 128}
    expect: {check: scales_survive}

  - id: step-too-long
    knobs: {tokens: 129}
    set: {max_step_tokens: 129}
    expect: {check: step_fits}

  - id: q-down-columns-unaligned
    doc: A fractal of an int8 weight has 32 columns.
    knobs: {weight_quant: int8}
    set: {q_down_min_columns: 80}
    expect: {check: columns_aligned}

  - id: q-down-columns-aligned
    doc: A fractal of a bfloat16 weight has 16 columns.
    knobs: {weight_quant: none}
    set: {q_down_min_columns: 80}
    expect: {tiling_data: {mm1SingleCoreN: 80, mm1BlockNum: 20}}

  - id: kv-down-columns-unaligned
    doc: 72 divides 576, but is not a multiple of 16.
    knobs: {tokens: 1}
    set: {kv_down_columns: 72}
    expect: {check: columns_aligned}

  - id: cache-stride-too-long
    knobs: {cache_mode: PA_NZ, block_size: 65552}
    set: {max_block_size: 131072}
    expect: {check: cache_stride_fits}

  - id: group-compute-with-16-heads
    knobs: {tokens: 1, heads: 16, weight_quant: partial}
    set: {group_heads: 1}
    expect: {check: group_layout_matches}

  - id: group-compute-with-2-tokens
    knobs: {tokens: 2, heads: 8, weight_quant: partial}
    set: {group_heads: 1, group_tokens: 2}
    expect: {check: group_layout_matches}

  - id: group-compute-with-4-cores
    knobs: {tokens: 1, heads: 8, weight_quant: partial}
    set: {group_heads: 1, group_size: 4}
    expect: {check: group_layout_matches}

  - id: dequant-step-with-remainder
    knobs: {heads: 4, weight_quant: partial}
    set: {fast_dequant_heads: 3}
    expect: {check: dequant_heads_covered}

  - id: dequant-step-of-64-heads
    knobs: {weight_quant: int8}
    set: {dequant_min_heads: 256}
    expect: {tiling_key: 1835233, tiling_data: {stepNumHeadDequant: 64}}

  - id: dequant-step-of-128-heads
    doc: The step alone needs 229,568 bytes of UB.
    knobs: {weight_quant: int8}
    set: {dequant_min_heads: 256, fast_dequant_heads: 128}
    expect: {check: dequant_step_fits}
