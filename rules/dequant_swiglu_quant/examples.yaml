# yaml-language-server: $schema=../../schemas/examples.schema.json
doc: Calls and their expected results. `rows` lists the table rows that an example must select.

examples:
  # Arch 2201, with groups.

  - id: deepseek-decode
    doc: Each expert has 16 rows, so each core processes whole experts.
    knobs: {tokens: 4096, width: 4096, groups: 256}
    expect: {template: grouped, tiling_key: 110000000, block_dim: 48, workspace: 32, tiling_data: {UbFactorDimx: 4}}
    rows: [template.a2-groups, grouped_step.special-width, cut_by_group.many-short-groups, grouped_cores.whole-groups]

  - id: deepseek-prefill
    knobs: {tokens: 32768}
    expect: {tiling_key: 100000000, block_dim: 36}
    rows: [grouped_cores.shared-groups, workspace.nominal]

  - id: qwen3-experts
    doc: 176,864 bytes are available, and each row needs 38,468.
    knobs: {tokens: 8192, width: 3072, groups: 128}
    expect: {tiling_key: 100000000, block_dim: 36, tiling_data: {UbFactorDimx: 4}}
    rows: [grouped_step.by-budget]

  - id: gpt-oss-experts
    knobs: {tokens: 100, width: 5760, groups: 128, swiglu_mode: 1, bias: float32}
    expect:
      tiling_key: 100002000
      block_dim: 36
      tiling_data: {UbFactorDimx: 1, hasBias: 1, biasDtype: 2, swigluMode: 1}

  - id: grouped-pairs
    knobs: {tokens: 40, groups: 64, pairs: true, quant_dtype: float16}
    expect: {tiling_key: 110000100, block_dim: 40, tiling_data: {speGroupType: 1, quantScaleDtype: 1}}
    rows: [cut_by_group.many-short-pairs]

  - id: grouped-static
    knobs:
      tokens: 10
      width: 2048
      dtype: bfloat16
      groups: 8
      quant_mode: static
      quant_scale: single
      quant_dtype: bfloat16
    expect: {tiling_key: 100000200, block_dim: 2, tiling_data: {UbFactorDimx: 8, quantMode: 0, quantIsOne: 1}}

  - id: grouped-widest-row
    knobs: {width: 10496}
    expect: {template: grouped, tiling_data: {UbFactorDimx: 1}}

  - id: grouped-too-wide
    knobs: {width: 10560}
    expect: {check: row_too_wide}

  # Arch 2201, without groups.

  - id: shared-expert
    knobs: {width: 512, groups: 0}
    expect: {template: ungrouped, tiling_key: 30013, block_dim: 48, workspace: 16777216}
    rows: [template.a2-no-groups, pipelined.short-plain-rows, ungrouped_key.pipelined, block_width.whole-row]

  - id: small-call
    knobs: {tokens: 127, width: 512, groups: 0}
    expect: {block_dim: 12}
    rows: [ungrouped_cores.small-call]

  - id: stacked-rows
    doc: 7,840 elements fit, which is 15 rows of 512.
    knobs: {width: 1024, dtype: bfloat16, groups: 0}
    expect: {tiling_key: 30012, block_dim: 48, tiling_data: {baseRowLen: 15, baseColLen: 512}}
    rows: [element_budget.float, widest_block.aligned, stacks_rows.dynamic-float, block_height.stacked,
           ungrouped_buffers.dynamic-float]

  - id: unaligned-rows
    doc: Half a row of x is 500 bytes, which is not a multiple of 32.
    knobs: {width: 500, dtype: bfloat16, groups: 0}
    expect: {tiling_key: 30012, tiling_data: {is32BAligned: 0, baseColLen: 250}}
    rows: [widest_block.unaligned]

  - id: dense-layer
    doc: Each of the 48 cores stores a row of 18,432 floats in the workspace.
    knobs: {width: 36864, groups: 0}
    expect: {tiling_key: 30006, workspace: 20316160, tiling_data: {baseRowLen: 1, baseColLen: 4352}}
    rows: [element_budget.int32, block_width.whole-lines, parks_rows.cut-rows, workspace.a-row-a-core]

  - id: dense-layer-narrow-bias
    doc: 4,000 elements fit, and a cache line holds 128.
    knobs: {width: 36864, groups: 0, bias: float16}
    expect: {tiling_key: 30007, tiling_data: {baseColLen: 3968}}
    rows: [element_budget.int32-narrow-bias]

  - id: tiny-buffer
    knobs: {tokens: 48, width: 512, groups: 0, ub_bytes: 4096}
    expect: {tiling_key: 30006, tiling_data: {baseColLen: 64}}
    rows: [block_width.under-a-line]

  - id: dtype-without-a-kernel
    doc: The tiling accepts float32 and gives a bfloat16 key. The operator definition rejects float32 before tiling.
    knobs: {dtype: float32, groups: 0}
    expect: {tiling_key: 30012, faults: []}
    rows: [element_budget.no-kernel, ungrouped_buffers.no-kernel]

  # The other keys without groups.

  - id: key-10000
    knobs: {groups: 0, quant_mode: static, dtype: float16, quant_scale: single}
    expect: {tiling_key: 10000}

  - id: key-10002
    knobs: {groups: 0, quant_mode: static, dtype: float16}
    expect: {tiling_key: 10002}

  - id: key-10001
    knobs: {groups: 0, quant_mode: static, dtype: bfloat16, quant_scale: single}
    expect: {tiling_key: 10001}

  - id: key-10003
    knobs: {groups: 0, quant_mode: static, dtype: bfloat16}
    expect: {tiling_key: 10003}

  - id: key-10004
    knobs: {groups: 0, quant_mode: static, bias: int32, quant_scale: single}
    expect: {tiling_key: 10004}

  - id: key-10005
    knobs: {groups: 0, quant_mode: static, bias: int32}
    expect: {tiling_key: 10005}

  - id: key-10006
    knobs: {groups: 0, quant_mode: static, bias: float16, quant_scale: single}
    expect: {tiling_key: 10006}

  - id: key-10007
    knobs: {groups: 0, quant_mode: static, bias: float16}
    expect: {tiling_key: 10007}

  - id: key-10008
    knobs: {groups: 0, quant_mode: static, bias: float32, quant_scale: single}
    expect: {tiling_key: 10008}

  - id: key-10009
    knobs: {groups: 0, quant_mode: static, bias: float32}
    expect: {tiling_key: 10009}

  - id: key-10010
    knobs: {groups: 0, quant_mode: static, bias: bfloat16, quant_scale: single}
    expect: {tiling_key: 10010}

  - id: key-10011
    knobs: {groups: 0, quant_mode: static, bias: bfloat16}
    expect: {tiling_key: 10011}

  - id: key-30009
    knobs: {groups: 0, dtype: float16, quant_scale: single}
    expect: {tiling_key: 30009}

  - id: key-30010
    knobs: {groups: 0, dtype: float16}
    expect: {tiling_key: 30010}

  - id: key-30011
    knobs: {groups: 0, dtype: bfloat16, quant_scale: single}
    expect: {tiling_key: 30011}

  - id: key-30001
    knobs: {groups: 0, bias: int32, quant_scale: single}
    expect: {tiling_key: 30001}

  - id: key-30005
    knobs: {groups: 0, bias: int32}
    expect: {tiling_key: 30005}

  - id: key-30003
    knobs: {groups: 0, bias: float16, quant_scale: single}
    expect: {tiling_key: 30003}

  - id: key-30002
    knobs: {groups: 0, bias: float32, quant_scale: single}
    expect: {tiling_key: 30002}

  - id: key-30004
    knobs: {groups: 0, bias: bfloat16, quant_scale: single}
    expect: {tiling_key: 30004}

  - id: key-30008
    knobs: {groups: 0, bias: bfloat16}
    expect: {tiling_key: 30008}

  # Arch 3510, whole rows.

  - id: deepseek-on-950
    doc: 228,352 bytes are available, and each row needs 45,152.
    knobs: {tokens: 4096, width: 4096, groups: 256}
    platform: Ascend950PR_9589
    expect:
      template: full_load
      tiling_key: 111
      block_dim: 64
      tiling_data: {UbFactorDimx: 5, quantIsOne: 0, groupIndexMode: 2}
    rows: [template.short-rows, scale_per_column.for-each-group, bias_mode.none, workspace.system-only]

  - id: few-steps
    knobs: {tokens: 100, groups: 0}
    platform: Ascend950PR_9589
    expect: {tiling_key: 110, block_dim: 20}
    rows: [full_load_cores.a-core-a-step, scale_per_column.for-all-rows]

  - id: short-groups
    knobs: {tokens: 40, quant_scale: absent}
    platform: Ascend950PR_9589
    expect: {tiling_key: 101, block_dim: 40, tiling_data: {isSpecialCoreCut: 1, quantIsOne: 1}}
    rows: [whole_groups.many-short-groups, full_load_cores.whole-groups]

  - id: short-pairs
    knobs: {tokens: 50, groups: 64, pairs: true}
    platform: Ascend950PR_9589
    expect: {block_dim: 50, tiling_data: {isSpecialCoreCut: 1, speGroupType: 1}}
    rows: [whole_groups.many-short-pairs]

  - id: int32-bias-to-hifloat8
    knobs: {bias: int32, out_dtype: hifloat8}
    platform: Ascend950PR_9589
    expect: {tiling_key: 1111, tiling_data: {UbFactorDimx: 4, biasMode: 1, dstType: 34, roundMode: 1}}
    rows: [bias_mode.int32, dst_dtype.hifloat8]

  - id: fp32-bias-to-e5m2
    knobs: {bias: float32, out_dtype: float8_e5m2}
    platform: Ascend950PR_9589
    expect: {tiling_key: 2111, tiling_data: {UbFactorDimx: 4, biasMode: 4, dstType: 35, roundMode: 0}}
    rows: [bias_mode.fp32, dst_dtype.e5m2]

  - id: fp16-bias-to-e4m3
    knobs: {bias: float16, out_dtype: float8_e4m3fn}
    platform: Ascend950PR_9589
    expect: {tiling_key: 3111, tiling_data: {UbFactorDimx: 4, biasMode: 3, dstType: 36, roundMode: 0}}
    rows: [bias_mode.fp16, dst_dtype.e4m3]

  - id: bf16-bias-to-e1m2
    knobs: {bias: bfloat16, out_dtype: float4_e1m2}
    platform: Ascend950PR_9589
    expect: {tiling_key: 4111, tiling_data: {UbFactorDimx: 4, biasMode: 2, dstType: 41, roundMode: 0}}
    rows: [bias_mode.bf16, dst_dtype.e1m2]

  - id: widest-full-load
    knobs: {width: 10240, quant_mode: static}
    platform: Ascend950PR_9589
    expect: {template: full_load, tiling_key: 10111}

  # Arch 3510, long rows.

  - id: dense-layer-on-950
    doc: 252,896 bytes are available, and each element needs 50.
    knobs: {width: 36864, groups: 0}
    platform: Ascend950PR_9589
    expect:
      template: not_full_load
      tiling_key: 1101100
      workspace: 21495808
      tiling_data: {UbFactorDimy: 5056, loopTimesPerRow: 4, tailPerRow: 3264}
    rows: [template.long-rows, piece.longest, piece_buffers.dynamic, parks_rows.long-rows]

  - id: static-pieces
    knobs: {width: 36864, groups: 0, quant_mode: static}
    platform: Ascend950PR_9589
    expect:
      tiling_key: 1001110
      workspace: 16777216
      tiling_data: {UbFactorDimy: 4352, loopTimesPerRow: 5, tailPerRow: 1024}
    rows: [piece_buffers.static]

  - id: one-float4-piece
    knobs: {width: 12000, dtype: bfloat16, groups: 0, out_dtype: float4_e2m1}
    platform: Ascend950PR_9589
    expect: {tiling_key: 1100100, tiling_data: {UbFactorDimy: 6016, loopTimesPerRow: 1, tailPerRow: 6000}}
    rows: [piece.whole-row, dst_dtype.e2m1]

  # Arch 3510, another axis.

  - id: first-axis
    doc: 220,160 bytes are available, and each row needs 90,272.
    knobs: {activate_dim: 0, groups: 0}
    platform: Ascend950PR_9589
    expect:
      template: not_last_axis
      tiling_key: 100110
      block_dim: 64
      tiling_data: {outDim1: 2048, blockFormer1: 32, ubFormer1: 2, ubLoopOfFormerBlock1: 16}
    rows: [template.other-axis, slab_step.within-a-slab]

  - id: middle-axis
    knobs: {batch: 128, tokens: 8, width: 64, dtype: bfloat16, activate_dim: 1, groups: 0}
    platform: Ascend950PR_9589
    expect:
      tiling_key: 100010
      block_dim: 64
      tiling_data: {blockFormer0: 2, blockFormer1: 4, ubFormer0: 2, ubFormer1: 4}
    rows: [slab_step.several-slabs]

  # Each fault, first with the vendor's plan and then with the bugfix.

  - id: output-shape-unchecked-vendor
    knobs: {activate_dim: 0}
    vendor: true
    expect: {template: grouped, block_dim: 48, faults: [output_shape_unchecked]}

  - id: output-shape-unchecked
    knobs: {activate_dim: 0}
    expect: {check: output_shape_unchecked, faults: [output_shape_unchecked]}

  - id: zero-blocks-vendor
    knobs: {tokens: 1, width: 0, dtype: float16, groups: 0, quant_mode: static}
    vendor: true
    expect: {template: ungrouped, block_dim: 0, faults: [zero_blocks]}

  - id: zero-blocks
    knobs: {tokens: 1, width: 0, dtype: float16, groups: 0, quant_mode: static}
    expect: {check: zero_blocks, faults: [zero_blocks]}
    rows: [empty_block.no-columns, ungrouped_cores.empty-block]

  - id: zero-blocks-by-wrap-vendor
    knobs: {tokens: 4294967295, width: 2, dtype: float16, groups: 0}
    vendor: true
    expect: {block_dim: 0, tiling_data: {baseRowLen: 0, baseColLen: 0}, faults: [zero_blocks]}
    rows: [empty_block.no-rows]

  - id: special-rows-overrun-vendor
    knobs: {ub_bytes: 131072}
    vendor: true
    expect: {template: grouped, block_dim: 48, tiling_data: {UbFactorDimx: 4}, faults: [special_rows_overrun]}

  - id: special-rows-overrun
    doc: Four rows need 164,032 bytes.
    knobs: {ub_bytes: 131072}
    expect: {tiling_data: {UbFactorDimx: 2}, faults: [special_rows_overrun]}
    rows: [special_step_fits.back-to-budget]

  - id: row-max-stride-vendor
    knobs: {tokens: 2, width: 192, groups: 1}
    vendor: true
    expect: {template: grouped, block_dim: 1, tiling_data: {UbFactorDimx: 2}, faults: [row_max_stride]}

  - id: row-max-stride
    knobs: {tokens: 2, width: 192, groups: 1}
    expect: {block_dim: 2, tiling_data: {UbFactorDimx: 1}, faults: [row_max_stride]}
    rows: [row_maxima.one-row-a-step]

  - id: row-max-stride-half-a-window
    knobs: {tokens: 1, width: 64, groups: 1}
    expect: {check: row_max_stride, faults: [row_max_stride]}

  - id: static-runs-dynamic-vendor
    knobs: {activate_dim: 0, groups: 0, quant_mode: static}
    platform: Ascend950PR_9589
    vendor: true
    expect: {template: not_last_axis, block_dim: 64, faults: [static_runs_dynamic]}

  - id: static-runs-dynamic
    knobs: {activate_dim: 0, groups: 0, quant_mode: static}
    platform: Ascend950PR_9589
    expect: {check: static_runs_dynamic, faults: [static_runs_dynamic]}

  - id: swiglu-mode-ignored-vendor
    knobs: {groups: 0, swiglu_mode: 1}
    vendor: true
    expect: {template: ungrouped, block_dim: 48, faults: [swiglu_mode_ignored]}

  - id: swiglu-mode-ignored
    knobs: {groups: 0, swiglu_mode: 1}
    expect: {check: swiglu_mode_ignored, faults: [swiglu_mode_ignored]}

  - id: offset-size-mismatch-vendor
    knobs: {groups: 0, quant_mode: static, quant_offset: single}
    vendor: true
    expect: {template: ungrouped, block_dim: 48, faults: [offset_size_mismatch]}

  - id: offset-size-mismatch
    knobs: {groups: 0, quant_mode: static, quant_offset: single}
    expect: {check: offset_size_mismatch, faults: [offset_size_mismatch]}

  - id: row-buffer-overrun-vendor
    knobs: {tokens: 640000, width: 2, dtype: float16, groups: 0}
    platform: Ascend910B4
    vendor: true
    expect: {template: ungrouped, block_dim: 40, faults: [row_buffer_overrun]}

  - id: row-buffer-overrun
    doc: The kernel needs 197,280 bytes.
    knobs: {tokens: 640000, width: 2, dtype: float16, groups: 0}
    platform: Ascend910B4
    expect: {check: row_buffer_overrun, faults: [row_buffer_overrun]}

  - id: flat-group-scale-vendor
    knobs: {width: 512, groups: 256, quant_scale: single}
    platform: Ascend950PR_9589
    vendor: true
    expect: {template: full_load, block_dim: 64, faults: [flat_group_scale]}

  - id: flat-group-scale
    knobs: {width: 512, groups: 256, quant_scale: single}
    platform: Ascend950PR_9589
    expect: {check: flat_group_scale, faults: [flat_group_scale]}

  - id: pair-groups-not-full-vendor
    knobs: {width: 10242, pairs: true}
    platform: Ascend950PR_9589
    vendor: true
    expect: {template: not_full_load, block_dim: 64, faults: [pair_groups_not_full]}

  - id: pair-groups-not-full
    knobs: {width: 10242, pairs: true}
    platform: Ascend950PR_9589
    expect: {check: pair_groups_not_full, faults: [pair_groups_not_full]}

  # Rejections, and param values that break an invariant.

  - id: unknown-dst-type
    case:
      op: DequantSwigluQuant
      inputs: {x: {dtype: float16, shape: [2, 64]}}
      attrs: {quant_mode: dynamic, dst_type: 29}
    platform: Ascend950PR_9589
    expect: {check: dst_type}
    rows: [dst_dtype.unsupported]

  - id: too-many-elements
    knobs: {batch: 1099511627776, tokens: 1099511627776}
    vendor: true
    expect: {check: overflow}

  - id: overrun-by-tuning
    doc: If the budget omits x, a step has 12 rows of 26,144 bytes.
    knobs: {width: 3072}
    set: {grouped_input_copies: 0}
    expect: {check: buffers_fit}

  - id: bias-half-budgeted
    doc: In a small UB, one row and the whole bias need more bytes than the budget counts.
    knobs: {width: 4928, bias: int32, ub_bytes: 98304}
    platform: Ascend950PR_9589
    expect: {check: buffers_fit}

  - id: repeat-count-at-limit
    knobs: &narrow_rows {width: 64, quant_mode: static}
    set: {special_narrow_width: 64, special_step_elems: 16320}
    expect: {tiling_data: {UbFactorDimx: 255}}

  - id: repeat-count-exceeded
    doc: With one copy of x in the budget, 335 rows fit in UB.
    knobs: *narrow_rows
    set: {grouped_input_copies: 1}
    expect: {check: repeat_count_fits}

  - id: several-partial-rows
    doc: A step gets 30 rows of 256 columns, but the kernel would copy all 2,048 columns of each row.
    knobs: {dtype: bfloat16, groups: 0}
    set: {max_aligned_copy: 256}
    expect: {check: work_covered}

  - id: aligned-copy-too-long
    knobs: {width: 131072, dtype: float16, groups: 0, quant_mode: static, ub_bytes: 2097152}
    set: {max_aligned_copy: 65536}
    expect: {check: copy_length_fits}

  - id: unaligned-copy-too-long
    knobs: {width: 32770, dtype: float16, groups: 0, quant_mode: static, ub_bytes: 2097152}
    set: {max_unaligned_copy: 16384}
    expect: {check: copy_length_fits}

  - id: padded-last-piece-too-long
    doc: The first piece has 4,344 columns. The last piece has 4,343, which the kernel pads to 4,352.
    knobs: {width: 17374, groups: 0}
    set: {cache_line_bytes: 96}
    expect: {check: last_piece_fits}

  - id: workspace-too-small
    knobs: {width: 36864, groups: 0}
    set: {system_workspace_bytes: 16777215}
    expect: {check: workspace_fits}

  - id: small-workspace-unused
    doc: This kernel stores no rows in the workspace.
    knobs: {width: 512, groups: 0}
    set: {system_workspace_bytes: 32}
    expect: {workspace: 32}

  - id: no-workspace
    knobs: {tokens: 4096}
    set: {nominal_workspace_bytes: 0}
    expect: {check: workspace_fits}
