# yaml-language-server: $schema=../../../schemas/knobs.schema.json
platform: Ascend910B1

knobs:
  shape: {default: [4096, 1024], range: [0, 2147483647], doc: The shape of x.}
  dtype: {default: float16, values: dtype, doc: The dtype of x.}

call:
  inputs:
    x: {dtype: dtype, shape: shape}
