# Tables 41 to 46: each term's correlations and label, and the footers.

- table: footers
  rows: |
    table | where    | row     | k  | n  | count | share
    t41   | Table 41 | 160m    | 13 | 28 | 13/28 | 46%
    t42   | Table 42 | 1b      | 15 | 28 | 15/28 | 54%
    t43   | Table 43 | 2.8b    | 12 | 28 | 12/28 | 43%
    t44   | Table 44 | olmo    | 18 | 27 | 18/27 | 67%
    t45   | Table 45 | crfm    | 17 | 41 | 17/41 | 42%
    t46   | Table 46 | smollm3 | 22 | 40 | 22/40 | 55%

# Table 45 is left out: a mean over five seeds can take almost any value.
- id: t41-rho
  topic: &rho Per-term correlations against the values that 3 or 4 checkpoints allow
  for_each: t41
  columns: &windows [early, late]
  check: rho_attainable
  inputs: &points {n: [3, 4]}
  reported: $*
  note: &window >-
    Each window holds 3 or 4 checkpoints (section A.1j), taken as one point each, as in the authors' released
    per-term results.
- {id: t42-rho, topic: *rho, for_each: t42, columns: *windows, check: rho_attainable, inputs: *points, reported: $*, note: *window}
- {id: t43-rho, topic: *rho, for_each: t43, columns: *windows, check: rho_attainable, inputs: *points, reported: $*, note: *window}
- {id: t44-rho, topic: *rho, for_each: t44, columns: *windows, check: rho_attainable, inputs: *points, reported: $*, note: *window}
- {id: t46-rho, topic: *rho, for_each: t46, columns: *windows, check: rho_attainable, inputs: *points, reported: $*, note: *window}

- id: t41-label
  topic: &labels Decoupled labels against the rule early > 0 and late ≤ 0
  for_each: t41
  check: label
  inputs: &rule {values: [$early, $late], rule: ["> 0", "<= 0"]}
  reported: $decoupled
- {id: t42-label, topic: *labels, for_each: t42, check: label, inputs: *rule, reported: $decoupled}
- {id: t43-label, topic: *labels, for_each: t43, check: label, inputs: *rule, reported: $decoupled}
- {id: t44-label, topic: *labels, for_each: t44, check: label, inputs: *rule, reported: $decoupled}
- {id: t45-label, topic: *labels, for_each: t45, check: label, inputs: *rule, reported: $decoupled}
- {id: t46-label, topic: *labels, for_each: t46, check: label, inputs: *rule, reported: $decoupled}

- {id: t41-footer, topic: &footers Footers against their rows and Table 26, where: Table 41, check: count, inputs: {values: $t41.decoupled, rule: "Yes"}, reported: $footers.count@t41}
- {id: t42-footer, topic: *footers, where: Table 42, check: count, inputs: {values: $t42.decoupled, rule: "Yes"}, reported: $footers.count@t42}
- {id: t43-footer, topic: *footers, where: Table 43, check: count, inputs: {values: $t43.decoupled, rule: "Yes"}, reported: $footers.count@t43}
- {id: t44-footer, topic: *footers, where: Table 44, check: count, inputs: {values: $t44.decoupled, rule: "Yes"}, reported: $footers.count@t44}
- {id: t45-footer, topic: *footers, where: Table 45, check: count, inputs: {values: $t45.decoupled, rule: "Yes"}, reported: $footers.count@t45}
- {id: t46-footer, topic: *footers, where: Table 46, check: count, inputs: {values: $t46.decoupled, rule: "Yes"}, reported: $footers.count@t46}

- {id: footer-share, topic: Shares of strictly decoupled terms, for_each: footers, where: $where, check: proportion, inputs: {k: $k, n: $n}, reported: $share}
- id: strict-share
  topic: Shares of strictly decoupled terms
  for_each: footers@row!=olmo&row!=crfm&row!=smollm3
  where: Table 10
  check: proportion
  inputs: {k: $k, n: $n}
  reported: $t10.share@$row
  support:
    why: With step 0 in the early window, as in the release, chance alone strictly decouples 13/24 of terms.
    check: binomial_p
    k: $k
    n: $n
    chance: 13/24
    alternative: greater
    method: exact
- {id: footer-as-t26, topic: *footers, for_each: footers, where: $where, check: same, inputs: {value: $t26.share@$row}, reported: $share}
- {id: t44-peak, topic: *footers, where: Table 44, check: min, inputs: {values: $t44.late}, reported: -0.52}
