# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: The key, the workspace and the tiling data.

steps:
  - key: schedule
    arch: 2201
    fields: {template: 1}

  - let:
      workspace: platform.lib_workspace_bytes

  - tiling_data: TileTilingData
    fields:
      numDims: rank
      inputShape: merged.shape
      multiples: merged.multiples
      outputShape: out_shape
      inputStrides: strides(merged.shape)
      outputStrides: strides(out_shape)
      totalInputElems: in_elems
      totalOutputElems: out_elems
      elemBytes: elem_bytes
      blockDim: block_dim
      ubSize: buffer_bytes
      repeatPeriod: chosen.period
      repeatInputPeriod: chosen.seed
      periodsPerSource: group_size
      nUniqueSources: unique_sources
