# yaml-language-server: $schema=../../schemas/sources.schema.json
doc: How Tile appears in profiles and test lists.

apis: {Repeat: Tile}
aliases: {input: x, self: x, repeats: multiples}
ignore: [input_m]
constants: {multiples: int64}

outputs:
  y:
    dtype: x.dtype
    shape: times(pad_left(x.shape, len(multiples.value)), pad_left(multiples.value, x.rank))

launches:
  - apis: [Repeat]
    doc: The API launches no Tile for an empty output or no multiples, and runs float64 on the AI CPU.
    skip: x.size == 0 or len(multiples.value) == 0 or prod(multiples.value) == 0 or x.dtype == float64

profile:
  doc: A profile records only the number of multiples. Their values are y.shape divided by x.shape, right-aligned.
  steps:
    - {check: output_rank, require: {y.rank: "<= 8", x.rank: "<= y.rank"}}
    - doc: An empty axis is empty for any multiple, so its multiple is inferred as 0.
      let:
        x_dims: pad_left(x.shape, 8)
        y_dims: pad_left(y.shape, 8)
        count: multiples.size if multiples.given else y.rank
        ratios:
          - y_dims[0] // max(x_dims[0], 1)
          - y_dims[1] // max(x_dims[1], 1)
          - y_dims[2] // max(x_dims[2], 1)
          - y_dims[3] // max(x_dims[3], 1)
          - y_dims[4] // max(x_dims[4], 1)
          - y_dims[5] // max(x_dims[5], 1)
          - y_dims[6] // max(x_dims[6], 1)
          - y_dims[7] // max(x_dims[7], 1)
  infer:
    multiples: ratios[max(8 - count, 0):]
