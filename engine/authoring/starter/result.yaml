# yaml-language-server: $schema=../../../schemas/stage.schema.json
doc: The plan, as the kernel reads it.

steps:
  - key: kernel
    fields: {template: 1}

  - let:
      workspace: platform.lib_workspace_bytes

  - tiling_data: StarterTilingData
    fields:
      elems: x.size
      elemsPerCore: elems_per_core
