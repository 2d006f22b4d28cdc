# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Which kernel runs. Only ragged rows and fills leave the default one. If scalar moves can build a seed in the buffer
  (`can_build`), one of the first five rows wins. The next three rows catch calls that cannot be built that way.
  The yes-or-no columns come from suitability.yaml, and `repeat` from period.yaml.

params:
  dma_readback_min_gain:
    value: 4
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_BENEFIT
    doc: From this gain, a seed that suits the copy engine is read back instead. Lower reads back for less reuse.
  gather_min_elem_bytes:
    value: 2
    range: [1, 8]
    vendor: MIN_ELEM_BYTES_FOR_VECGATHER
    doc: The narrowest type that gathers. The instruction has no one-byte form.
  gather_max_elem_bytes:
    value: 4
    range: [1, 8]
    vendor: MAX_ELEM_BYTES_FOR_VECGATHER
    doc: The widest type that gathers. The instruction has no form past four bytes.
  gather_min_gain:
    value: 3
    range: [2, 1024]
    vendor: MIN_PERIOD_RATIO_FOR_VECGATHER
    doc: A gathered seed must be written this often to repay building the table of offsets.
  gather_max_seed_rows:
    value: 40
    range: [1, 65536]
    vendor: MAX_PERIOD_FOR_VECGATHER
    doc: A longer seed competes with the table of offsets for the buffer.
  gather_min_row:
    value: 125
    range: [1, 1048576]
    vendor: MIN_OUTPUT_INNER_DIM_FOR_VECGATHER
    doc: On a shorter output row, starting a gather costs more than it saves.
  few_periods_min_seed_rows_each:
    value: 8
    range: [1, 65536]
    vendor: MIN_NSRC_THRESHOLD
    doc: Readback shares out seed rows, and needs this many a core to be worth its second pass.

steps:
  - table: template
    doc: The first row that matches picks the kernel, the repeat that it uses, and how its cores are counted.
    outputs: {spread: [by_rows, by_periods, by_seed_rows, one_core]}
    rows:
      - id: long-odd-seed-repeated
        doc: The copy engine would assemble the seed, but it comes back so often that reading it back is cheaper.
        when: {dma_suits: true, repeat.gain: ">= dma_readback_min_gain"}
        then: {template: readback, chosen: repeat, spread: by_rows}

      - id: long-odd-seed
        doc: Many odd rows of a wide type, where one copy a row beats a move for each element.
        when: {dma_suits: true}
        then: {template: dmabuild, chosen: repeat, spread: by_periods}

      - id: short-seed-long-rows
        doc: A few long rows, much repeated. One table of offsets lets the vector unit build them all.
        when:
          can_build: true
          elem_bytes: gather_min_elem_bytes..gather_max_elem_bytes
          repeat.gain: ">= gather_min_gain"
          repeat.seed: "<= gather_max_seed_rows"
          row: ">= gather_min_row"
          gather_elems: "<= buffer_elems"
        unless:
          - {mend: gather_scattered_seed, when: {repeat.seed: "!= adjacent_rows"}}
        then: {template: vecgather, chosen: repeat, spread: by_periods}

      - id: too-few-periods
        doc: buildonce shares out periods, and would leave most cores idle. Readback shares out seed rows.
        when:
          can_build: true
          repeat.periods: "> 0 and < few_periods"
          seed_rows_each: ">= few_periods_min_seed_rows_each"
          padded_row: "<= buffer_elems"
        then: {template: readback, chosen: repeat, spread: by_seed_rows}

      - id: seed-in-buffer
        doc: The usual plan for short ragged rows. Build the seed once, and write it `gain` times.
        when: {can_build: true}
        then: {template: buildonce, chosen: repeat, spread: by_periods}

      - id: fill
        doc: Each row is one value, many times over.
        when: {shares_copies: true, inner: 1, inner_copies: "> block_elems"}
        unless:
          - {mend: fill_many_values, when: {in_elems: "> 1", out_elems: "> 0"}}
          - {mend: fill_overrun,     when: {out_elems: "> buffer_elems"}}
        then: {template: dmabuild, chosen: repeat, spread: one_core}

      - id: too-wide-for-scalars
        doc: Scalar moves do not pay, but the repeat is strong enough to write the seed once and copy it.
        when: {readback_suits: true}
        then: {template: readback, chosen: any_repeat, spread: by_rows}

      - id: other-seed-in-buffer
        doc: The repeat that was picked cannot be built, but there is a strong one that can.
        when: {late_repeat.found: true}
        then: {template: buildonce, chosen: late_repeat, spread: by_periods}

      - id: otherwise
        doc: Aligned rows, little work, or no useful repeat.
        then: {template: default, chosen: repeat, spread: by_rows}

  - let:
      padded_chosen: chosen.seed * inner_padded

  - table: scattered_seed
    doc: A seed whose rows are not next to each other in x is loaded row by row, with padding.
    refines: [template, spread]
    rows:
      - id: overruns-buffer
        mend: seed_overrun
        when: {template: buildonce, chosen.seed: "!= adjacent_rows", padded_chosen: "> buffer_elems"}
        then: {template: default, spread: by_rows}
