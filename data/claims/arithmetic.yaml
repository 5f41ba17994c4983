# Numbers that must follow from other numbers printed beside them. The tables are in tables*.yaml.

- id: t25-p
  topic: &lead Lead-lag counts, shares and binomial p-values
  for_each: t25
  check: binomial_p
  inputs: {k: $k, n: $n, alternative: greater}
  reported: $p
- {id: t25-share, topic: *lead, for_each: t25, check: proportion, inputs: {k: $k, n: $n}, reported: $share}
- {id: t8-p, topic: *lead, for_each: t8, check: binomial_p, inputs: {k: $k, n: $n, alternative: greater}, reported: $p}
- {id: t8-share, topic: *lead, for_each: t8, check: proportion, inputs: {k: $k, n: $n}, reported: $share}
- id: t25-crfm-total
  topic: *lead
  where: Table 25
  check: sum
  inputs:
    values: [$t25.k@crfm-x1, $t25.k@crfm-x2, $t25.k@crfm-x3, $t25.k@crfm-x4, $t25.k@crfm-x5]
  reported: $t25.k@crfm

- id: t6-p
  topic: &per_term Per-term p-values against n = 48
  for_each: t6
  check: correlation_p
  inputs: {rho: $rho, n: 48, alternative: [two-sided, greater]}
  reported: $p
  note: &n48 The text and both captions give n = 48. The six p-values that are printed in digits all fit n = 29.
- {id: t20-p, topic: *per_term, for_each: t20, check: correlation_p, inputs: {rho: $rho, n: 48, alternative: [two-sided, greater]}, reported: $p, note: *n48}

- id: t7-p
  topic: Table 7 as described, a permutation test over 8 checkpoints
  for_each: t7
  check: correlation_p
  inputs: {rho: $rho, n: 8, method: exact, shuffles: 10000, alternative: two-sided}
  reported: $p
  note: 12 prompts at 8 checkpoints make 96 rows, and the t approximation on 96 rows gives these p-values.
- id: t7-p-96-rows
  topic: Table 7 read as 96 rows with the t approximation
  for_each: t7
  check: correlation_p
  inputs: {rho: $rho, n: 96, method: t, alternative: two-sided}
  reported: $p

- id: t5-late-p
  topic: Significance stars against the size of the window
  for_each: t5
  check: correlation_p
  inputs: {rho: $late, n: 54}
  reported: $late_p
  note: >-
    n = 54 is one model's third of the 162 late pairs. Three stars are read as p < 0.001, as in Tables 1, 6, 7
    and 20; the caption does not define them. The stars would fit if each model alone had 162 pairs.
- {id: t5-means-p, topic: &rho Other correlations and their p-values, for_each: t5, check: correlation_p, inputs: {rho: $means, n: 8}, reported: $means_p}
- {id: t5-means-rho, topic: *rho, for_each: t5, check: rho_attainable, inputs: {n: 8}, reported: $means}
- {id: early-p, topic: *rho, where: Abstract, check: correlation_p, inputs: {rho: +0.57, n: 108}, reported: < 0.001}
- {id: late-p, topic: *rho, where: Abstract, check: correlation_p, inputs: {rho: -0.20, n: 162}, reported: 0.01}
- {id: length-p, topic: *rho, where: Section 4.2, check: correlation_p, inputs: {rho: 0.036, n: 1296}, reported: 0.199}
- {id: variability-p, topic: *rho, where: Section 4.2, check: correlation_p, inputs: {rho: -0.314, n: 6}, reported: 0.544}
- {id: variability-rho, topic: *rho, where: Section 4.2, check: rho_attainable, inputs: {n: 6}, reported: -0.314}
- {id: t6-significant, topic: *rho, where: Section 4.2, check: count, inputs: {values: $t6.p, rule: < 0.05}, reported: 6/9}

- {id: t1-delta, topic: &controls Differences between controls and real terms, for_each: t1, check: difference, inputs: {a: $t1.mean@real, b: $mean}, reported: $delta}
- {id: t21-delta, topic: *controls, for_each: t21, check: difference, inputs: {a: $t21.mean@real, b: $mean}, reported: $delta}
- {id: t22-delta, topic: *controls, for_each: t22, check: difference, inputs: {a: 0.77, b: $mean}, reported: $delta}
- {id: t2-delta, topic: *controls, for_each: t2, check: difference, inputs: {a: $controls, b: $real}, reported: $delta}
- id: t1-d
  topic: Effect sizes and p-values of the controls
  for_each: t1
  check: cohens_d
  inputs:
    mean1: $t21.mean@real
    sd1: $t21.sd@real
    mean2: $t21.mean@$group
    sd2: $t21.sd@$group
  reported: $d
  needs: The size of each control group, the checkpoints that were pooled and the test that was used.

- {id: t23-mean-all/160m, topic: &means Means of the control tables against their rows, where: Table 23, check: mean, inputs: {values: $t23.eb_160m, threshold: 0.74}, reported: 0.866}
- {id: t23-mean-all/1b, topic: *means, where: Table 23, check: mean, inputs: {values: $t23.eb_1b, threshold: 0.74}, reported: 0.657}
- {id: t23-mean-irrelevant/160m, topic: *means, where: Table 23, check: mean, inputs: {values: $t23.eb_160m@valid=no, threshold: 0.74}, reported: 0.861}
- {id: t23-mean-irrelevant/1b, topic: *means, where: Table 23, check: mean, inputs: {values: $t23.eb_1b@valid=no, threshold: 0.74}, reported: 0.639}
- {id: t24-mean-all/160m, topic: *means, where: Table 24, check: mean, inputs: {values: $t24.eb_160m, threshold: 0.74}, reported: 0.845}
- {id: t24-mean-all/1b, topic: *means, where: Table 24, check: mean, inputs: {values: $t24.eb_1b, threshold: 0.74}, reported: 0.663}
- {id: t24-mean-rest/160m, topic: *means, where: Table 24, check: mean, inputs: {values: $t24.eb_160m@term!=landmark class, threshold: 0.74}, reported: 0.842}
- {id: t24-mean-rest/1b, topic: *means, where: Table 24, check: mean, inputs: {values: $t24.eb_1b@term!=landmark class, threshold: 0.74}, reported: 0.650}

- {id: t23-above-real/160m, topic: &captions Captions of the control tables against their rows, where: Table 23, check: count, inputs: {values: $t23.eb_160m, rule: ">", than: 0.74}, reported: 15/15}
- id: t23-below-real/1b
  topic: *captions
  where: Table 23
  check: count
  inputs: {values: $t23.eb_1b, rule: <, than: 0.74}
  reported: 12/15
  note: At 1B the caption may mean only the 12 irrelevant terms of Table 23; 11 of those are below 0.74.
- {id: t23-irrelevant, topic: *captions, where: Table 23, check: count, inputs: {values: $t23.valid, rule: "no"}, reported: 12/15}
- {id: t23-valid-lowest/1b, topic: *captions, where: Table 23, check: min, inputs: {values: $t23.eb_1b@valid=yes}, reported: 0.71}
- {id: t23-valid-highest/1b, topic: *captions, where: Table 23, check: max, inputs: {values: $t23.eb_1b@valid=yes}, reported: 0.76}
- {id: t24-above-real/160m, topic: *captions, where: Table 24, check: count, inputs: {values: $t24.eb_160m, rule: ">", than: 0.74}, reported: 18/18}
- {id: t24-below-real/1b, topic: *captions, where: Table 24, check: count, inputs: {values: $t24.eb_1b, rule: <, than: 0.74}, reported: 17/18}

- {id: t3-stable, topic: &cv Variation across prompts, where: Table 3, check: proportion, inputs: {k: 7, n: 9}, reported: 78%}
- {id: t3-variable, topic: *cv, where: Table 3, check: proportion, inputs: {k: 2, n: 9}, reported: 22%}
- id: t3-mean-cv
  topic: *cv
  where: Table 3
  check: mean
  inputs: {values: [0.493, 0.639, < 0.05], weights: [1, 1, 7]}
  reported: 0.144

- {id: t19-beh, topic: &pilot Pilot scores and ranges against their parts, for_each: t19, check: mean, inputs: {values: [$rec, $gen]}, reported: $beh}
- {id: t19-rec, topic: *pilot, for_each: t19, check: proportion, inputs: {n: 6}, reported: $rec}
# Thirds less fifths, over six prompts, are ninetieths.
- {id: t19-gen, topic: *pilot, for_each: t19, check: proportion, inputs: {n: 90}, reported: $gen}
- {id: t9-low/160m, topic: *pilot, where: Table 9, check: min, inputs: {values: $t19.eb@model=pythia-160m-deduped&step!=0}, reported: $t9.low@160m}
- {id: t9-high/160m, topic: *pilot, where: Table 9, check: max, inputs: {values: $t19.eb@model=pythia-160m-deduped&step!=0}, reported: $t9.high@160m}
- {id: t9-low/1b, topic: *pilot, where: Table 9, check: min, inputs: {values: $t19.eb@model=pythia-1b-deduped&step!=0}, reported: $t9.low@1b}
- {id: t9-high/1b, topic: *pilot, where: Table 9, check: max, inputs: {values: $t19.eb@model=pythia-1b-deduped&step!=0}, reported: $t9.high@1b}
- {id: t9-low/2.8b, topic: *pilot, where: Table 9, check: min, inputs: {values: $t19.eb@model=pythia-2.8b-deduped&step!=0}, reported: $t9.low@2.8b}
- {id: t9-high/2.8b, topic: *pilot, where: Table 9, check: max, inputs: {values: $t19.eb@model=pythia-2.8b-deduped&step!=0}, reported: $t9.high@2.8b}

- {id: t11-gain, topic: &gains Few-shot gains against their scores, for_each: t11, check: difference, inputs: {a: $few, b: $zero}, reported: $gain}
- {id: t12-gain, topic: *gains, for_each: t12, check: difference, inputs: {a: $few, b: $zero}, reported: $gain}
- {id: t13-gain, topic: *gains, for_each: t13, check: difference, inputs: {a: $few, b: $zero}, reported: $gain}
- {id: t27-gain, topic: *gains, for_each: t27, check: difference, inputs: {a: $few, b: $zero}, reported: $gain}
- {id: t11-relative, topic: *gains, for_each: t11, check: relative_change, inputs: {before: $zero, after: $few}, reported: $relative}
- {id: t13-relative, topic: *gains, for_each: t13, check: relative_change, inputs: {before: $zero, after: $few}, reported: $relative}

- {id: t14-rec-delta, topic: &ablation Ablation changes and accuracies, for_each: t14, check: difference, inputs: {a: $rec, b: $t14.rec@baseline}, reported: $rec_delta}
- {id: t14-gen-delta, topic: *ablation, for_each: t14, check: difference, inputs: {a: $gen, b: $t14.gen@baseline}, reported: $gen_delta}
- {id: t15-rec-delta, topic: *ablation, for_each: t15, check: difference, inputs: {a: $rec, b: $t15.rec@baseline}, reported: $rec_delta}
- {id: t15-gen-delta, topic: *ablation, for_each: t15, check: difference, inputs: {a: $gen, b: $t15.gen@baseline}, reported: $gen_delta}
- {id: t17-delta, topic: *ablation, for_each: t17, check: difference, inputs: {a: $top, b: $baseline}, reported: $delta}
- {id: t17-of-205, topic: *ablation, for_each: t17@row!=crfm, columns: [baseline, top], check: proportion, inputs: {n: 205}, reported: $*}
- {id: t17-pythia-range, topic: *ablation, where: Table 17, check: count, inputs: {values: $t28.specificity, rule: ">= 0.10"}, reported: 3/3}
# Section 3.4 subtracts changes in accuracy and section A.1g subtracts drops, so either sign is allowed.
- id: t17-specificity
  topic: Specificity against the top and random columns
  for_each: t17
  check: difference
  inputs: {a: $random, b: $top, sign: either}
  reported: $specificity
  note: >-
    Tables 28 and 29 repeat these rows. The mismatch does not show which column is off: for 160M the release
    has baseline 0.810, top 0.698 and random 0.834, which do give the printed 0.137.

- {id: t10-share, topic: &shares Shares of strictly decoupled terms, for_each: t10, check: proportion, inputs: {n: $n}, reported: $share}
- {id: t26-share, topic: *shares, for_each: t26, check: proportion, inputs: {n: $n}, reported: $share}

- {id: observations, topic: &sizes Sample sizes against the design, where: Section 4.2, check: product, inputs: {counts: [9, 3, 8, 2]}, reported: 432}
- {id: binding-observations, topic: *sizes, where: Section 4.2, check: product, inputs: {counts: [9, 6, 3, 8]}, reported: 1296}
- {id: pairs-per-term, topic: *sizes, where: Table 20, check: product, inputs: {counts: [3, 8, 2]}, reported: 48}
- {id: early-pairs, topic: *sizes, where: Section 4.3, check: product, inputs: {counts: [9, 3, 2, 2]}, reported: 108}
- {id: late-pairs, topic: *sizes, where: Section 4.3, check: product, inputs: {counts: [9, 3, 3, 2]}, reported: 162}
- {id: recognition-prompts, topic: *sizes, where: Abstract, check: product, inputs: {counts: [41, 5]}, reported: 205}
- {id: robustness-prompts, topic: *sizes, where: Table 3, check: product, inputs: {counts: [9, 11]}, reported: 99}
- id: t36-domain-adjacent-terms
  topic: *sizes
  where: Table 36
  check: count
  inputs: {values: $t23.term}
  reported: 18
  note: Table 23 lists all 15 domain-adjacent terms, and the released file holds 15.
- {id: t36-wrong-domain-terms, topic: *sizes, where: Table 36, check: count, inputs: {values: $t24.term}, reported: 18}
- {id: generation-prompts, topic: *sizes, where: Table 13, check: product, inputs: {counts: [9, 6]}, reported: 54}
- {id: more-prompts, topic: *sizes, where: Table 13, check: ratio, inputs: {a: exactly 54, b: exactly 6}, reported: 9}
