# yaml-language-server: $schema=../../../schemas/pack.schema.json
format: 2
name: starter
version: 0.1.0
doc: An elementwise operator on x.

ops:
  Starter:
    inputs: [x]
    outputs: [y]

templates:
  one_core: One core does all the work.
  all_cores: The elements are distributed evenly over the cores.

structs:
  StarterTilingData:
    - uint64: [elems, elemsPerCore]

stages: [checks, cores, result]
