# Numbers whose inputs the paper does not print, and that no analysis can be matched to without guessing.

- id: t21-p
  topic: &controls Effect sizes and p-values of the controls
  for_each: t21
  check: t_p
  inputs: {t: "?", df: "?"}
  reported: $p
  needs: &groups The size of each control group, the checkpoints that were pooled and the test that was used.
- {id: t22-p, topic: *controls, for_each: t22, check: t_p, inputs: {t: "?", df: "?"}, reported: $p, needs: *groups}
- {id: t21-mean, topic: *controls, for_each: t21, check: mean, inputs: {values: "?"}, reported: $mean, needs: *groups}
- {id: t22-mean, topic: *controls, for_each: t22, check: mean, inputs: {values: "?"}, reported: $mean, needs: *groups}

- id: t20-value
  topic: &nine Values of the 9-term set
  for_each: t20
  columns: [eb, sd, beh, rho]
  check: same
  inputs: {value: "?"}
  reported: $*
  needs: &pairs The 432 pairs of EB* and behaviour behind the 9-term set, and which score each pair uses.
- {id: t5-value, topic: *nine, for_each: t5, columns: [early, late, means], check: same, inputs: {value: "?"}, reported: $*, needs: *pairs}
- {id: abstract-early-rho, topic: *nine, where: Abstract, check: same, inputs: {value: "?"}, reported: +0.57, needs: *pairs}
- {id: abstract-late-rho, topic: *nine, where: Abstract, check: same, inputs: {value: "?"}, reported: -0.20, needs: *pairs}

- id: t31-bsi
  topic: &heads Mean BSI of the top heads
  for_each: t31
  check: mean
  inputs: {values: "?"}
  reported: $bsi
  needs: &per_head Each head's BSI on the authors' pilot prompts at these checkpoints; no per-prompt values were released.
- {id: t33-bsi, topic: *heads, for_each: t33, check: mean, inputs: {values: "?"}, reported: $bsi, needs: *per_head}

- id: crfm-specificity-sd
  topic: &seeds Results over the five CRFM seeds
  where: Table 17
  check: same
  inputs: {value: "?"}
  reported: 0.152
  needs: &per_seed The value of each of the five seeds, and how they were combined.
- {id: crfm-gain-sd, topic: *seeds, where: Table 27, check: same, inputs: {value: "?"}, reported: 1.6, needs: *per_seed}
- {id: crfm-coupled-seeds, topic: *seeds, where: Abstract, check: count, inputs: {values: "?", rule: "> 0"}, reported: 4/5, needs: *per_seed}
- {id: t26-crfm, topic: *seeds, for_each: t26@crfm, columns: [early, late], check: mean, inputs: {values: "?"}, reported: $*, needs: *per_seed}
- {id: t30-crfm, topic: *seeds, for_each: t30@crfm-9t, columns: [lead, strict, late], check: mean, inputs: {values: "?"}, reported: $*, needs: *per_seed}
