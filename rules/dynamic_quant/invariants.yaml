# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  The requirements of the kernels on every plan, for any param values. An empty x is exempt. The numbers here are
  constants of the kernels, so they are not params. Only the budgets of the tiling are params.

when: {shortest_axis: "> 0"}
otherwise: {buffer_used: 0}

steps:
  - {ensure: block_dim_in_range, require: {block_dim: 1..platform.aiv_cores}}

  - doc: An asymmetric call has an offset for each scale. On arch 2201, every DynamicQuantV2 is asymmetric.
    let:
      scale_only: symmetric if arch35 else op == DynamicQuant
      results: 1 if scale_only else 2

  - when: {scheme: nothing}
    steps:
      - {ensure: work_covered, doc: The kernel for an empty x does nothing., require: {shortest_axis: 0}}
      - let: {buffer_used: 0}

  - when: {scheme: [by_rows, a2_by_rows, a2_multi, a2_special]}
    steps:
      - ensure: work_covered
        require: {head_cores: 0..block_dim, tail_rows: ">= 0", step_rows: ">= 1"}
      - ensure: work_covered
        require: {head_cores * head_rows + (block_dim - head_cores) * tail_rows: rows}
        waived_by: [{bugfix: head_rows_wrap, when: {head_rows: 0}}]

  - doc: Rows are padded to 32-byte blocks, and so are the scales of a step.
    when: {scheme: [by_rows, a2_by_rows]}
    let:
      held_rows: min(step_rows, max(head_rows, tail_rows))
      in_row: align_up(row, 16)
      out_row: align_up(row, 64) if y.dtype == int4 else align_up(row, 32)
      scale_bytes: 4 * results * align_up(held_rows, 8)
      group_bytes: 4 * align_up(experts, 8)

  - when: {scheme: by_rows}
    steps:
      - let:
          step_bytes: 2 * in_row * smooth + held_rows * (2 * in_row + out_row)
          piece_bytes: piece * (2 + 2 * smooth) + align_up(piece, 32)
          range_bytes: 256 * (3 if symmetric else 8)
      - table: row_queues
        doc: >-
          The bytes in one set of queues, and outside the queues. Per tensor, cores exchange ranges in 256-byte slots.
        rows:
          - id: rows
            when: {template: [per_token_full_load, moe_full_load]}
            then: {queue_bytes: step_bytes + scale_bytes, other_bytes: 0}
          - id: tensor-rows
            when: {template: [per_tensor_full_load, moe_per_tensor_full_load]}
            then: {queue_bytes: step_bytes + range_bytes, other_bytes: group_bytes}
          - id: pieces
            when: {template: [per_token_large_shape, moe_large_shape]}
            then: {queue_bytes: piece_bytes + 256 * results, other_bytes: 0}
          - id: tensor-pieces
            then: {queue_bytes: piece_bytes + range_bytes, other_bytes: 0}
      - let: {buffer_used: (2 if double_buffer else 1) * queue_bytes + other_bytes}

      - ensure: key_has_kernel
        doc: The kernels that read pieces are built double buffered.
        when: {template: [per_token_large_shape, per_tensor_large_shape, moe_per_tensor_large_shape]}
        require: {double_buffer: true}
      - ensure: key_has_kernel
        doc: The kernels for experts are built with smooth scales.
        when: {template: [moe_full_load, moe_large_shape, moe_per_tensor_full_load, moe_per_tensor_large_shape]}
        require: {smooth: true}

  - when: {scheme: by_columns}
    steps:
      - doc: Counts are clamped to the UB size, which is already an overrun, so that the product fits in 64 bits.
        let:
          whole: template == per_channel_full_load
          column_sharers: column_pieces if template == per_channel_split_m else 1
          column_run: column if whole else column_piece
          held_rows: min(column_run, platform.ub_bytes)
          held_columns: width * (min(batch_piece, platform.ub_bytes) if whole else 1)
          held_elems: held_rows * held_columns
          out_bytes: held_elems // 2 if y.dtype == int4 else held_elems
          scale_bytes: 4 * results * held_columns * (1 if whole else 2)
          buffer_used: 2 * (2 * held_elems + out_bytes + scale_bytes + 2 * align_up(held_rows, 16) * smooth)

      - ensure: work_covered
        require:
          last_width: 1..width
          last_column_piece: 1..column_run
          total_blocks: width_blocks * (batch_pieces if whole else batch) * column_sharers
          head_cores * head_blocks + (block_dim - head_cores) * (head_blocks - 1): total_blocks
      - ensure: work_covered
        when: {whole: true}
        require: {batch_piece * (batch_pieces - 1) + last_batch_piece: batch}
      - {ensure: key_has_kernel, doc: These kernels are built double buffered., require: {double_buffer: true}}

  - table: a2_buffers
    doc: >-
      In addition to its queues, each kernel holds two float copies of a row or piece. The kernels that read pieces also
      reserve 1,056 bytes.
    when: {scheme: a2_by_rows}
    rows:
      - id: pieces
        when: {template: a2_large_shape}
        then: {buffer_used: piece * (14 + 4 * smooth) + 1056 + 32 * results}
      - id: moe-pieces
        when: {template: a2_moe_large_shape}
        then: {buffer_used: piece * 13 + 1056 + 32 * results + group_bytes}
      - id: rows
        then:
          buffer_used: >-
            512 + 4 * align_up(row, 64) + in_row * (4 + 6 * smooth) + scale_bytes + group_bytes
            + held_rows * (in_row * (4 if template == a2_double_buffer else 2) + out_row)

  - when: {scheme: a2_multi}
    steps:
      - let: {buffer_used: "11 * align_up(step_rows * row, 32) + 4 * align_up(row, 32) * smooth + 3392"}
      - ensure: scales_fit
        doc: The multi-row kernel has space for the scales of 192 rows.
        require: {step_rows: "<= 192"}

  - when: {scheme: a2_special}
    let: {buffer_used: special_bytes}

  - ensure: key_has_kernel
    doc: DynamicQuantV2 is built without the two specialized kernels.
    when: {scheme: [a2_special, a2_multi]}
    require: {op: DynamicQuant}

  - ensure: buffers_fit
    when: {scheme: by_columns}
    require: {buffer_used: "<= platform.ub_bytes"}
    waived_by: [{bugfix: per_channel_full_load_wrap, when: {whole_columns.spare_bytes: "< 0"}}]
  - ensure: buffers_fit
    when: {scheme: not by_columns}
    require: {buffer_used: "<= platform.ub_bytes"}
    waived_by:
      - {bugfix: row_bytes_wrap, when: {template: [a2_single_buffer, a2_double_buffer, a2_moe]}}
      - special_last_dim_overrun

  - when: {scheme: a2_multi}
    steps:
      - ensure: blocks_aligned
        doc: The multi-row kernel does not pad rows, and each row of floats must start on a 32-byte block.
        require: {row: multiple of 8}
      - ensure: row_fills_vector
        doc: It reads 64 floats to find the maximum of a row. With a shorter row, it also reads the next row.
        require: {row: ">= 64"}
      - ensure: repeats_fit
        doc: A vector instruction has at most 255 repeats of 64 floats.
        require: {step_rows * row: "<= 16320"}

  - when: {scheme: [by_rows, a2_by_rows]}
    steps:
      - ensure: repeats_fit
        doc: The vendor limits a step to 255 rows, which is the maximum repeat count of a vector instruction.
        require: {held_rows: "<= 255"}
      - when:
          template: [per_token_large_shape, moe_large_shape, per_tensor_large_shape, moe_per_tensor_large_shape,
                     a2_large_shape, a2_moe_large_shape]
        steps:
          - ensure: blocks_aligned
            doc: The kernels pad only the last piece of a row, so the other pieces must be whole 32-byte blocks.
            when: {piece: "<= row"}
            require: {piece: multiple of 16}
          - ensure: copy_length_fits
            doc: The kernels store the byte length of a piece in 16 bits. An element has 2 bytes.
            require: {"min(piece, row)": "<= 32767"}

  - ensure: copy_length_fits
    doc: On arch 2201, the kernels store the byte length of group_index in 16 bits. An element has 4 bytes.
    when: {scheme: a2_by_rows}
    require: {experts: "<= 16383"}

  - ensure: blocks_aligned
    doc: The per-channel kernels pad each row of y to 32 bytes, but reserve only `width` elements for it.
    when: {scheme: by_columns}
    require: {"align_up(min(width, row), 64 if y.dtype == int4 else 32)": "<= width"}

  - when: {scheme: [by_rows, by_columns]}
    otherwise: {exchange_bytes: 0}
    steps:
      - let: {exchange_bytes: 4 * results * exchanged_floats}
  - ensure: workspace_fits
    doc: The kernel library reserves the first bytes of the workspace, up to 16 MiB. The exchanged floats follow them.
    require: {workspace: ">= min(platform.lib_workspace_bytes, 16777216) + exchange_bytes"}
