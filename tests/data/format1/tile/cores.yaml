# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: How many cores the work could keep busy, and how many of them are worth starting.

params:
  one_core_max_bytes:
    value: 2048
    range: [0, 16777216]
    vendor: SMALL_OUTPUT_BYTES_THRESHOLD
    doc: An output up to this size stays on one core, as starting more would take longer than the copy.
  core_per_row_max_bytes:
    value: 4096
    range: [0, 16777216]
    vendor: MEDIUM_OUTPUT_BYTES_THRESHOLD
    doc: Up to this output size, rows are not cut into their copies. Higher saves starts; lower uses more cores.
  core_per_row_min_rows:
    value: 2
    range: [1, 1024]
    doc: With fewer rows than this, one core a row leaves too little parallel work, so copies are shared out.
  core_per_row_min_inner_bytes:
    value: 32
    range: [0, 1048576]
    doc: From this width of a row of x, one core repeats the row faster than several can share it.

steps:
  - let:
      chunk: align_down(buffer_elems, block_elems)

  - table: work_unit
    doc: What the cores share out.
    outputs: {unit: [row_copy, row_chunk, whole_row]}
    rows:
      - id: copies
        doc: There are too few rows to go round, so the copies within a row are shared out.
        when: {rows: "< platform.aiv_cores", inner_copies: "> 1", inner_padded: "<= buffer_elems"}
        then: {unit: row_copy, units: rows * inner_copies}
      - id: chunks
        doc: There are too few rows, and each is longer than the buffer.
        when: {rows: "< platform.aiv_cores", inner_padded: "> buffer_elems", chunk: "> 0"}
        then: {unit: row_chunk, units: "rows * ceil_div(inner, chunk)"}
      - id: rows
        then: {unit: whole_row, units: rows}

  - fit: int32
    doc: The tiling rounds up in 32 bits.
    when: {unit: row_chunk}
    values: [inner + chunk]

  - let:
      busy_cores: max(1, min(units, platform.aiv_cores))

  - table: start_cores
    doc: A small output gets fewer cores than it could keep busy.
    rows:
      - id: tiny-output
        when: {unit: not row_copy, out_bytes: "<= one_core_max_bytes"}
        then: {start_cores: 1}
      - id: small-output
        when:
          unit: row_copy
          rows: ">= core_per_row_min_rows and < busy_cores"
          out_bytes: "<= core_per_row_max_bytes"
        then: {start_cores: rows}
      - id: resident-output
        when:
          unit: row_copy
          rows: ">= core_per_row_min_rows and < busy_cores"
          inner_bytes: ">= core_per_row_min_inner_bytes"
          out_bytes: "<= buffer_bytes"
        then: {start_cores: rows}
      - id: every-busy-core
        then: {start_cores: busy_cores}

  - fit: int32
    doc: The tiling rounds up in 32 bits.
    values: [rows + start_cores]
