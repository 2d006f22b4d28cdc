# yaml-language-server: $schema=../../schemas/stage.schema.json
doc: >-
  Periods that read the same rows of x have one *source*. When a core takes all the periods of a source as a
  group, it builds the seed once for all of them. That saves reads, but leaves fewer pieces to share out.

when: {nearest.found: true}
otherwise: {group_size: 0, unique_sources: 0}

params:
  group_min_sources:
    value: 8
    range: [1, 4096]
    vendor: MIN_NSRC_THRESHOLD
    doc: Groups need this many sources to keep enough cores busy.
  group_relaxed_min_sources:
    value: 4
    range: [1, 4096]
    vendor: MIN_NSRC_SMALL
    doc: The lower bar for calls that gain most from groups. Lower gives up more cores for fewer reads.
  group_max_size:
    value: 20
    range: [1, 65536]
    vendor: MAX_PPS_THRESHOLD
    doc: A group of more periods than this is too long a serial job for one core.
  group_min_seed_rows:
    value: 100
    range: [1, 1048576]
    vendor: MIN_RIP_FOR_BENEFIT
    doc: A seed of this many rows costs enough to build that sharing it pays by itself.
  group_bytes_min_size:
    value: 8
    range: [1, 65536]
    vendor: MIN_PPS_THRESHOLD
    doc: One-byte types get the lower bar on sources when each source serves this many periods.
  group_resident_above_size:
    value: 4
    range: [0, 65536]
    vendor: MIN_NSRC_SMALL
    doc: A period that stays in the buffer gets the lower bar when it is written more often than this.
  group_resident_min_gain:
    value: 3
    range: [1, 1024]
    vendor: MIN_AMPLIFICATION_RATIO
    doc: Such a period must also repeat its seed this often, or keeping it saves too little.
  group_min_periods_per_core:
    value: 2
    range: [1, 1024]
    doc: With this many periods a core, each would build several seeds anyway, so groups save work.
  group_crowded_max_elem_bytes:
    value: 2
    range: [0, 16]
    vendor: ELEM_BYTES_FP16
    doc: With more sources than cores, only types this narrow build slowly enough to be worth an uneven load.

steps:
  - doc: The vendor probes one period, and takes it that the outer axes repeat if that starts at the first row of x.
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
    doc: Whether the reads that groups save are worth the cores that they may leave idle.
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
