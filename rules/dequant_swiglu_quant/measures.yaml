# yaml-language-server: $schema=../../schemas/measures.schema.json
doc: How well a plan uses the cores and UB.

steps:
  - table: jobs_shared
    doc: The group sizes are known only on the device, so the rows are assumed to be distributed evenly.
    rows:
      - id: blocks
        when: {template: not_last_axis}
        then: {jobs_shared: slabs * slab_rows, busiest_jobs: block_slabs * block_rows}
      - id: rows
        then: {jobs_shared: rows, busiest_jobs: "ceil_div(rows, max(block_dim, 1))"}

  - let:
      working_cores: min(block_dim, jobs_shared)

measures:
  idle_cores:
    formula: platform.aiv_cores - working_cores
    doc: The number of vector cores that are not started, or that get no work.
  imbalance_percent:
    formula: 100 * (busiest_jobs * working_cores - jobs_shared) // max(jobs_shared, 1)
    doc: How much more work the busiest core has than the average working core, in percent.
  buffer_percent:
    formula: 100 * buffer_used // platform.ub_bytes
    doc: The percentage of UB that the kernel allocates.
