# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Periods that read the same rows of x have the same *source*. When one core processes all the periods of a source as a
  group, it builds the seed only once. This saves reads, but leaves fewer jobs to distribute.

when: {nearest.found: true}
otherwise: {group_size: 0, unique_sources: 0}

params:
  group_min_sources:
    value: 8
    range: [1, 4096]
    vendor: MIN_NSRC_THRESHOLD
    doc: The minimum number of sources for grouping. With fewer sources, too many cores are idle.
  group_relaxed_min_sources:
    value: 4
    range: [1, 4096]
    vendor: MIN_NSRC_SMALL
    doc: The minimum number of sources for the calls that benefit most. Lower uses fewer cores and fewer reads.
  group_max_size:
    value: 20
    range: [1, 65536]
    vendor: MAX_PPS_THRESHOLD
    doc: The maximum number of periods in a group. A larger group takes too long on one core.
  group_min_seed_rows:
    value: 100
    range: [1, 1048576]
    vendor: MIN_RIP_FOR_BENEFIT
    doc: A seed with at least this many rows is so slow to build that grouping is faster.
  group_bytes_min_size:
    value: 8
    range: [1, 65536]
    vendor: MIN_PPS_THRESHOLD
    doc: One-byte types use `group_relaxed_min_sources` if each source has at least this many periods.
  group_resident_above_size:
    value: 4
    range: [0, 65536]
    vendor: MIN_NSRC_SMALL
    doc: A period that stays in the UB uses `group_relaxed_min_sources` if it is written more times than this.
  group_resident_min_gain:
    value: 3
    range: [1, 1024]
    vendor: MIN_AMPLIFICATION_RATIO
    doc: The minimum gain of a period that stays in the UB. With a lower gain, keeping it there saves too little.
  group_min_periods_per_core:
    value: 2
    range: [1, 1024]
    doc: With at least this many periods per core, each core builds several seeds, so groups save work.
  group_crowded_max_elem_bytes:
    value: 2
    range: [0, 16]
    vendor: ELEM_BYTES_FP16
    doc: With more sources than cores, the largest element size that builds slowly enough to justify uneven load.

steps:
  - doc: The vendor tests one period. If it starts at the first row of x, the outer axes are assumed to repeat.
    let:
      outer_shape: merged.shape[:repeat.axis]
      outer_length: prod(outer_shape)
      outer_copies: prod(merged.multiples[:repeat.axis])
      probe: source_index(outer_length, outer_shape, out_shape[:repeat.axis]) if outer_length > 1 else 0
      source_periods: outer_copies if probe == 0 else 1
      sources: repeat.periods // source_periods
      sources_each: ceil_div(sources, start_cores)
      period_elems: repeat.period * row
      plenty_of_periods: group_min_periods_per_core * start_cores

  - table: worth_grouping
    doc: Whether groups save enough reads to justify the cores that they may leave idle.
    hit: any
    rows:
      - id: long-seed
        when:
          sources: group_min_sources..start_cores
          source_periods: "<= group_max_size"
          repeat.seed: ">= group_min_seed_rows"
      - id: many-periods
        when:
          sources: group_min_sources..start_cores
          source_periods: "<= group_max_size"
          repeat.periods: ">= plenty_of_periods"
      - id: bytes
        when: {sources: group_min_sources..start_cores, elem_bytes: 1}
      - id: bytes-much-repeated
        when:
          sources: group_relaxed_min_sources..start_cores
          elem_bytes: 1
          source_periods: ">= group_bytes_min_size"
      - id: resident-period
        when:
          sources: group_relaxed_min_sources..start_cores
          source_periods: "> group_resident_above_size"
          repeat.gain: ">= group_resident_min_gain"
          period_elems: "<= buffer_elems"
      - id: crowded
        when:
          sources: "> start_cores"
          source_periods: sources_each..group_max_size
          elem_bytes: "<= group_crowded_max_elem_bytes"

  - let:
      group_size: source_periods if worth_grouping else 0
      unique_sources: outer_length if 1 < outer_length < repeat.periods else 0
