# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Selects the kernel. Only ragged rows and fills get a kernel other than the default. If scalar moves can build a seed
  in the UB (`can_build`), one of the first five rows is selected. The next three rows are for the other calls. The
  boolean conditions come from suitability.yaml, and `repeat` comes from period.yaml.

params:
  dma_readback_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: With at least this gain, a seed for the copy engine is read back instead. Lower reads back for less reuse.
  gather_min_elem_bytes:
    value: 2
    range: [1, 8]
    vendor: MIN_ELEM_BYTES_FOR_VECGATHER
    doc: The smallest element size for vecgather. The instruction does not support one-byte elements.
  gather_max_elem_bytes:
    value: 4
    range: [1, 8]
    vendor: MAX_ELEM_BYTES_FOR_VECGATHER
    doc: The largest element size for vecgather. The instruction does not support elements above four bytes.
  gather_min_gain:
    value: 3
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_VECGATHER
    doc: The minimum gain for vecgather. A lower gain does not justify building the offset table.
  gather_max_seed_rows:
    value: 40
    range: [1, 65536]
    vendor: MAX_PERIOD_FOR_VECGATHER
    doc: The maximum seed rows for vecgather. The seed and the offset table must both fit in the UB.
  gather_min_row:
    value: 125
    range: [1, 1048576]
    vendor: MIN_OUTPUT_INNER_DIM_FOR_VECGATHER
    doc: The shortest output row for vecgather. For a shorter row, starting a gather costs more than it saves.
  few_periods_min_seed_rows_each:
    value: 8
    range: [1, 65536]
    vendor: MIN_NSRC_THRESHOLD
    doc: Readback distributes seed rows, and needs this many per core to justify its second pass.

steps:
  - table: template
    doc: The first matching row selects the kernel, the repeat that it uses, and how its cores are counted.
    outputs: {spread: [by_rows, by_periods, by_seed_rows, one_core]}
    rows:
      - id: long-odd-seed-repeated
        doc: The copy engine could build the seed, but the gain is so high that readback is faster.
        when: {dma_suits: true, repeat.gain: ">= dma_readback_min_gain"}
        then: {template: readback, chosen: repeat, spread: by_rows}

      - id: long-odd-seed
        doc: Many odd rows of a wide type, where one copy per row is faster than one scalar move per element.
        when: {dma_suits: true}
        then: {template: dmabuild, chosen: repeat, spread: by_periods}

      - id: short-seed-long-rows
        doc: A few long rows with a high gain. The vector unit builds all of them with one offset table.
        when:
          can_build: true
          elem_bytes: gather_min_elem_bytes..gather_max_elem_bytes
          repeat.gain: ">= gather_min_gain"
          repeat.seed: "<= gather_max_seed_rows"
          row: ">= gather_min_row"
          gather_elems: "<= buffer_elems"
        unless:
          - {bugfix: gather_scattered_seed, when: {repeat.seed: "!= adjacent_rows"}}
        then: {template: vecgather, chosen: repeat, spread: by_periods}

      - id: too-few-periods
        doc: buildonce distributes periods, and would leave most cores idle. Readback distributes seed rows.
        when:
          can_build: true
          repeat.periods: "> 0 and < few_periods"
          seed_rows_each: ">= few_periods_min_seed_rows_each"
          padded_row: "<= buffer_elems"
        then: {template: readback, chosen: repeat, spread: by_seed_rows}

      - id: seed-in-buffer
        doc: The usual plan for short ragged rows. The kernel builds the seed once, and writes it `gain` times.
        when: {can_build: true}
        then: {template: buildonce, chosen: repeat, spread: by_periods}

      - id: fill
        doc: Each row is many copies of one value.
        when: {shares_copies: true, inner: 1, inner_copies: "> block_elems"}
        unless:
          - {bugfix: fill_many_values, when: {in_elems: "> 1", out_elems: "> 0"}}
          - {bugfix: fill_overrun,     when: {out_elems: "> buffer_elems"}}
        then: {template: dmabuild, chosen: repeat, spread: one_core}

      - id: too-wide-for-scalars
        doc: Scalar moves are too slow, but the gain is high enough to write the seed once and copy it.
        when: {readback_suits: true}
        then: {template: readback, chosen: any_repeat, spread: by_rows}

      - id: other-seed-in-buffer
        doc: The selected repeat cannot be built, but another repeat with a high gain can.
        when: {late_repeat.found: true}
        then: {template: buildonce, chosen: late_repeat, spread: by_periods}

      - id: otherwise
        doc: Aligned rows, little work, or no useful repeat.
        then: {template: default, chosen: repeat, spread: by_rows}

  - let:
      padded_chosen: chosen.seed * inner_padded

  - table: scattered_seed
    doc: A seed whose rows are not adjacent in x is loaded row by row, with padding.
    refines: [template, spread]
    rows:
      - id: overruns-buffer
        bugfix: seed_overrun
        when: {template: buildonce, chosen.seed: "!= adjacent_rows", padded_chosen: "> buffer_elems"}
        then: {template: default, spread: by_rows}
