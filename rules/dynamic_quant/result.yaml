# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The key and the workspace, and the plan for an empty x.

params:
  system_workspace_bytes:
    value: 16777216
    range: [0, 1073741824]
    vendor: SYS_WORKSPACE_SIZE
    doc: >-
      The workspace for the kernel library, used instead of the platform's `lib_workspace_bytes`. The library needs 16
      MiB on every listed SoC, so a lower value is rejected there.

steps:
  - when: {scheme: nothing}
    steps:
      - let: {template: empty, block_dim: 1, schedule_mode: 0, double_buffer: false, exchanged_floats: 0}
      - tiling_data: DynamicQuantTilingDataArch35

  - when: {scheme: [nothing, by_columns, by_rows]}
    steps:
      - doc: In an asymmetric call, the cores exchange the minimum in addition to the maximum.
        let:
          workspace: system_workspace_bytes + exchanged_floats * (4 if symmetric else 8)
          has_smooth: smooth and template != empty
          is_symmetric: symmetric and template != empty
      - key: arch35_key
        arch: 3510
        fields:
          double_buffer: 1
          template:
            weight: 2
            codes:
              per_token_full_load: 0
              per_token_large_shape: 1
              moe_full_load: 2
              moe_large_shape: 3
              per_tensor_full_load: 4
              per_tensor_large_shape: 5
              empty: 6
              per_channel_full_load: 7
              per_channel_recompute: 8
              per_channel_split_m: 9
              moe_per_tensor_full_load: 10
              moe_per_tensor_large_shape: 11
          has_smooth: 32
          is_symmetric: 64

  - when: {scheme: [a2_special, a2_multi, a2_by_rows]}
    steps:
      - let: {workspace: system_workspace_bytes, schedule_mode: 0}
      - key: a2_key
        arch: 2201
        rows:
          - {id: single-bf16, when: {template: a2_single_buffer, x.dtype: bfloat16}, then: {tiling_key: 0}}
          - {id: single-fp16, when: {template: a2_single_buffer, x.dtype: float16},  then: {tiling_key: 1}}
          - {id: double-bf16, when: {template: a2_double_buffer, x.dtype: bfloat16}, then: {tiling_key: 2}}
          - {id: double-fp16, when: {template: a2_double_buffer, x.dtype: float16},  then: {tiling_key: 3}}
          - {id: large,       when: {template: a2_large_shape},                      then: {tiling_key: 6}}
          - {id: moe,         when: {template: a2_moe},                              then: {tiling_key: 7}}
          - {id: moe-large,   when: {template: a2_moe_large_shape},                  then: {tiling_key: 8}}
          - {id: multi-row,   when: {template: a2_multi_row},                        then: {tiling_key: 10}}
          - {id: special,     when: {template: a2_special_last_dim},                 then: {tiling_key: 100}}
