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

profile:
  doc: A profile has the number of multiples, but not their values. They are the output over the input, from the right.
  steps:
    - {check: output_rank, require: {y.rank: "<= 8", x.rank: "<= y.rank"}}
    - doc: An empty axis stays empty however often it is repeated, and reads as repeated 0 times.
      let:
        small: pad_left(x.shape, 8)
        large: pad_left(y.shape, 8)
        count: multiples.size if multiples.given else y.rank
        ratios:
          - large[0] // max(small[0], 1)
          - large[1] // max(small[1], 1)
          - large[2] // max(small[2], 1)
          - large[3] // max(small[3], 1)
          - large[4] // max(small[4], 1)
          - large[5] // max(small[5], 1)
          - large[6] // max(small[6], 1)
          - large[7] // max(small[7], 1)
  infer:
    multiples: ratios[max(8 - count, 0):]
