# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  The workspace size. If dynamic quantisation reads a row in pieces, the kernel stores the row in the workspace as
  float32 until it knows the maximum of the row.

params:
  system_workspace_bytes:
    value: 16777216
    range: [0, 1073741824]
    vendor: SYS_WORK_SPACE_SIZE
    doc: >-
      The workspace bytes for the kernel library, used instead of the platform's `lib_workspace_bytes`. A lower value
      saves memory, but a kernel that stores rows in the workspace needs 16 MiB here.
  nominal_workspace_bytes:
    value: 32
    range: [0, 1073741824]
    vendor: WORKSPACE_SIZE
    doc: >-
      The workspace size of `grouped` and `not_last_axis`. Their kernels do not use the workspace, so a higher value
      only wastes memory. `grouped` needs at least 1 byte.

steps:
  - table: parks_rows
    hit: any
    when: {is_static: false}
    rows:
      - {id: cut-rows,  when: {template: ungrouped, step_width: "< half_width"}}
      - {id: long-rows, when: {template: not_full_load}}

  - table: workspace
    rows:
      - id: nominal
        when: {template: [grouped, not_last_axis]}
        then: {workspace: nominal_workspace_bytes}
      - id: a-row-a-core
        when: {parks_rows: true}
        then: {workspace: system_workspace_bytes + 4 * block_dim * half_width}
      - id: system-only
        then: {workspace: system_workspace_bytes}
