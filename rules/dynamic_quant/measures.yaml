# yaml-language-server: $schema=../../schemas/measures.schema.json
doc: How well a plan uses the cores and the UB.

steps:
  - table: jobs_shared
    doc: The number of jobs that the kernel distributes to the cores, and the maximum for one core.
    rows:
      - id: column-blocks
        when: {scheme: by_columns}
        then: {jobs_shared: total_blocks, busiest_jobs: head_blocks, working_cores: "min(block_dim, total_blocks)"}
      - id: whole-steps
        when: {scheme: a2_special}
        then: {jobs_shared: rows, busiest_jobs: "min(head_rows, rows)", working_cores: block_dim}
      - id: rows
        when: {scheme: [by_rows, a2_by_rows, a2_multi]}
        then: {jobs_shared: rows, busiest_jobs: "ceil_div(rows, block_dim)", working_cores: "min(block_dim, rows)"}
      - id: nothing
        then: {jobs_shared: 0, busiest_jobs: 0, working_cores: 0}

measures:
  idle_cores:
    formula: platform.aiv_cores - working_cores
    doc: The vector cores that are not started, or that get no work.
  imbalance_percent:
    formula: 100 * (busiest_jobs * working_cores - jobs_shared) // max(jobs_shared, 1)
    doc: How much more work the busiest core has than the average core that has work.
  buffer_percent:
    formula: 100 * buffer_used // platform.ub_bytes
    doc: The percentage of the UB (unified buffer) that the kernel reserves.
