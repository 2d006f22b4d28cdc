# yaml-language-server: $schema=../../schemas/pack.schema.json
format: 2
name: tile
version: 1.1.0
doc: Builds y from copies of x, with a number of copies for each axis.
vendor_revision: CANN ops-math at 5bdc37b76, experimental/math/tile
archs: [2201]

ops:
  Tile:
    inputs: [x, multiples]
    outputs: [y]

templates:
  default: Copies row by row. It supports every call.
  buildonce: Builds the seed rows in the UB with scalar moves, then writes them once for each repeat.
  dmabuild: Builds rows with the copy engine, or fills the output with one value.
  readback: Writes the seed rows once, then reads them back from the output to repeat them.
  vecgather: Builds rows with the gather instruction of the vector unit.

bugfixes:
  wrong_merge: The vendor joins two axes although the second is repeated, so the output is in the wrong order.
  fill_many_values: A fill writes one value to all of y, even when x has several values.
  fill_overrun: A fill is selected without a check that all of y fits in the output queue.
  gather_scattered_seed: vecgather is selected for seeds whose rows are not adjacent in x, and reads the wrong rows.
  seed_overrun: The budget counts a seed without padding, but rows that are not adjacent in x are loaded padded.
  grouping_remainder: A group size is kept although it does not divide the periods, so some rows are not written.
  grouping_mismatch: Periods are grouped after a test of only one, so periods that differ are overwritten.
  idle_core: A core that has no rows returns immediately, so its periods are not written.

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
  - bugfixes
  - result
  - invariants
