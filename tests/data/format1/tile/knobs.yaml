# yaml-language-server: $schema=../../schemas/knobs.schema.json
doc: The defaults are a small matrix, doubled along both axes.
platform: Ascend910B1

knobs:
  shape: {default: [128, 64], range: [0, 2147483647], doc: The shape of x.}
  multiples: {default: [2, 2], range: [0, 2147483647], doc: How often each axis is repeated.}
  dtype: {default: float16, values: dtype, doc: The dtype of x.}

call:
  inputs:
    x: {dtype: dtype, shape: shape}
    multiples: {dtype: int64, shape: [len(multiples)], value: multiples}
