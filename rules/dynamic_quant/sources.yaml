# yaml-language-server: $schema=../../schemas/sources.schema.json
doc: How DynamicQuant and DynamicQuantV2 appear in profiles and test lists.

apis: {DynamicQuantV3: DynamicQuantV2, DynamicQuantV4: DynamicQuantV2}
aliases: {smooth_scale: smooth_scales}

values:
  group_index:
    doc: The rows are divided evenly among the experts. An element is the index after the last row of its expert.
    let:
      rows: prod(x.shape[:-1])
      experts: max(group_index.size, 1)
    element: rows * (index + 1) // experts
    random_min: rows
    random_max: rows

launches:
  - apis: [DynamicQuant]
    doc: Symmetric and per token. The dtype of y selects dst_type, and an int32 y packs 8 int4 values per element.
    skip: &is_empty x.size == 0
    op: DynamicQuantV2 if platform.arch == 3510 else DynamicQuant
    steps:
      - &api_dst_type
        table: dst_type
        rows:
          - {id: int8,        when: {y.dtype: int8},          then: {y_code: 2}}
          - {id: int4,        when: {y.dtype: [int4, int32]}, then: {y_code: 29}}
          - {id: hifloat8,    when: {y.dtype: hifloat8},      then: {y_code: 34}}
          - {id: e5m2,        when: {y.dtype: float8_e5m2},   then: {y_code: 35}}
          - {id: e4m3,        when: {y.dtype: float8_e4m3fn}, then: {y_code: 36}}
          - {id: int32-no-y,  when: {dst_type: 3},            then: {y_code: 29}}
          - {id: other,       doc: An ATK list has no outputs., then: {y_code: dst_type}}
    infer: {dst_type: y_code, is_symmetrical: true}
    from_outputs: [dst_type]
    outputs: &unpacked_y
      y:
        dtype: int4 if y.dtype == int32 else y.dtype
        shape: y.shape[:-1] + [8 * dim(y.shape, -1, 0)] if y.dtype == int32 else y.shape

  - apis: [DynamicQuantV2]
    doc: A call without the output offset is symmetric, and on arch 2201 launches the op DynamicQuant.
    skip: *is_empty
    op: DynamicQuantV2 if platform.arch == 3510 or offset.given else DynamicQuant
    steps:
      - check: ambiguous_without_outputs
        doc: The op depends on whether the call passes offset, so the list must have the outputs.
        require: {y.given: true}
      - *api_dst_type
    infer: {dst_type: y_code, is_symmetrical: not offset.given}
    outputs: *unpacked_y

  - apis: [DynamicQuantV3, DynamicQuantV4]
    doc: These take the other attributes of the op DynamicQuantV2 as arguments.
    archs: [3510]
    skip: *is_empty
    steps:
      - {check: offset_symmetry, when: {y.given: true}, require: {offset.given: not is_symmetrical}}
      - *api_dst_type
    infer: {dst_type: y_code}
    outputs: *unpacked_y

input_checks:
  dtypes:
    - tensors:
        - {tensor: smooth_scales, dtype: [float16, bfloat16]}
        - {tensor: group_index,   dtype: [int32, int64]}

profile:
  steps:
    - table: dst_type
      rows:
        - {id: int4,     when: {y.dtype: int4},          then: {y_code: 29}}
        - {id: hifloat8, when: {y.dtype: hifloat8},      then: {y_code: 34}}
        - {id: e5m2,     when: {y.dtype: float8_e5m2},   then: {y_code: 35}}
        - {id: e4m3,     when: {y.dtype: float8_e4m3fn}, then: {y_code: 36}}
        - {id: int8,     doc: The checks reject any other dtype., then: {y_code: 2}}

    - let:
        scale_per_row: scale.shape == x.shape[:-1]
        scale_per_column: scale.shape == x.shape[:-2] + x.shape[-1:]

    - table: quant_mode
      doc: If the shape of scale matches several modes, as for a square x, the most common mode is selected.
      outputs: {shown_mode: quant_mode}
      rows:
        - {id: per-row,    when: {scale_per_row: true},    then: {shown_mode: pertoken}}
        - {id: per-column, when: {scale_per_column: true}, then: {shown_mode: perchannel}}
        - {id: per-tensor, then: {shown_mode: pertensor}}
  infer: {dst_type: y_code, quant_mode: shown_mode}
