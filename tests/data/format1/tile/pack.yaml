# yaml-language-server: $schema=../../schemas/pack.schema.json
format: 1
name: tile
version: 1.0.0
doc: Makes y from copies of x, with a count of copies for each axis.
models: CANN ops-math at 5bdc37b76, experimental/math/tile

ops:
  Tile:
    inputs: [x, multiples]
    outputs: [y]

templates:
  default: Copies row by row. It serves every call.
  buildonce: Assembles the seed rows in the buffer with scalar moves, then writes them out once for each repeat.
  dmabuild: Assembles rows with the copy engine, or fills the output with one value.
  readback: Writes the seed rows once, then reads them back from the output to repeat them.
  vecgather: Assembles rows with the vector unit's gather instruction.

mends:
  wrong_merge: The vendor joins two axes although the second is repeated, so the output is in the wrong order.
  fill_many_values: A fill writes one value everywhere, even when x has several.
  fill_overrun: A fill is chosen without a look at the size of the buffer, which must hold all of y.
  gather_scattered_seed: vecgather is chosen for seeds whose rows lie apart in x, and takes the wrong rows.
  seed_overrun: The budget counts a seed without padding, but rows that lie apart in x are padded when loaded.
  grouping_remainder: A group size is kept for a period that it does not divide, so rows stay unwritten.
  grouping_mismatch: One probe is taken as proof that a group's periods are equal, so others are overwritten.
  idle_core: A core that has no rows returns at once, so the periods that it was given stay unwritten.

structs:
  TileTilingData:
    - int32: [numDims]
    - int32[8]: [inputShape, multiples, outputShape, inputStrides, outputStrides]
    - int32: [totalInputElems, totalOutputElems, elemBytes, blockDim, ubSize]
    - int32: [repeatPeriod, repeatInputPeriod, periodsPerSource, nUniqueSources]

stages:
  - checks
  - axes
  - overflow
  - cores
  - period
  - grouping
  - suitability
  - template
  - launch
  - mends
  - result
  - invariants
