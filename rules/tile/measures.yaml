# yaml-language-server: $schema=../../schemas/measures.schema.json
doc: How well a plan uses the cores and the UB.

steps:
  - table: jobs_shared
    doc: The number of jobs that the kernel distributes evenly to the cores.
    rows:
      - {id: nothing, when: {out_elems: 0}, then: {jobs_shared: 0}}
      - {id: fill,    when: {spread: one_core}, then: {jobs_shared: 1}}
      - {id: seeds,   when: {template: [buildonce, readback, vecgather], rows: "> 0"}, then: {jobs_shared: jobs}}
      - {id: periods, when: {template: dmabuild}, then: {jobs_shared: chosen.periods}}
      - {id: rows,    then: {jobs_shared: units}}

  - let:
      busiest_jobs: ceil_div(jobs_shared, max(block_dim, 1))
      working_cores: ceil_div(jobs_shared, max(busiest_jobs, 1))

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
