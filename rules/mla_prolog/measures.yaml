# yaml-language-server: $schema=../../schemas/measures.schema.json
doc: How well a plan uses the cores. A plan does not set the buffer sizes of the kernel, so they have no measure.

steps:
  - table: jobs_shared
    doc: In split_n, each product is split differently. These values describe the up projection of the query.
    rows:
      - id: tokens
        when: {template: split_m}
        then: {jobs_shared: tokens, busiest_jobs: tokens_each, working_cores: "min(block_dim, tokens)"}
      - id: columns
        when: {template: split_n}
        then: {jobs_shared: query_width, busiest_jobs: "min(q_up_share, query_width)", working_cores: q_up_cores}
      - id: nothing
        then: {jobs_shared: 0, busiest_jobs: 0, working_cores: 0}

measures:
  idle_cores:
    formula: platform.aic_cores - working_cores
    doc: The number of cube cores that do not compute the up projection of the query.
  imbalance_percent:
    formula: 100 * (busiest_jobs * working_cores - jobs_shared) // max(jobs_shared, 1)
    doc: How much more of that product the busiest core computes than the average working core, in percent.
