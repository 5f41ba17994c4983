# Numbers that the paper prints in more than one place.

- {id: abstract-nonsense, topic: &abstract The abstract against the tables, where: Abstract, check: same, inputs: {value: $t1.mean@nonsense}, reported: 0.26}
- {id: abstract-real, topic: *abstract, where: Abstract, check: same, inputs: {value: $t1.mean@real}, reported: 0.74}
- {id: abstract-d-lowest, topic: *abstract, where: Abstract, check: min, inputs: {values: $t1.d}, reported: 1.2}
- {id: abstract-d-highest, topic: *abstract, where: Abstract, check: max, inputs: {values: $t1.d}, reported: 2.9}
- {id: abstract-controls-p, topic: *abstract, where: Abstract, check: count, inputs: {values: $t1.p, rule: < 0.001}, reported: 3/3}
- {id: abstract-olmo-share, topic: *abstract, where: Abstract, check: proportion, inputs: {k: $t8.k@olmo, n: $t8.n@olmo}, reported: 90%}
- {id: abstract-olmo-p, topic: *abstract, where: Abstract, check: binomial_p, inputs: {k: $t8.k@olmo, n: $t8.n@olmo, alternative: greater}, reported: < 0.0001}
- {id: abstract-crfm-share, topic: *abstract, where: Abstract, check: proportion, inputs: {k: $t8.k@crfm, n: $t8.n@crfm}, reported: 72.7%}
- {id: abstract-crfm-p, topic: *abstract, where: Abstract, check: binomial_p, inputs: {k: $t8.k@crfm, n: $t8.n@crfm, alternative: greater}, reported: << 0.001}
- {id: abstract-largest-gain, topic: *abstract, where: Abstract, check: max, inputs: {values: $t11.gain}, reported: 61}
- {id: abstract-relative-gain, topic: *abstract, where: Abstract, check: max, inputs: {values: $t11.relative}, reported: 183%}
- {id: abstract-gains-from, topic: *abstract, where: Abstract, check: min, inputs: {values: $t12.gain@row!=crfm-400000}, reported: 18}
- {id: abstract-gains-to, topic: *abstract, where: Abstract, check: max, inputs: {values: $t12.gain@row!=crfm-400000}, reported: 37}
- {id: abstract-crfm-gain, topic: *abstract, where: Abstract, check: same, inputs: {value: $t12.gain@crfm-400000}, reported: +7.6}
- {id: abstract-ceiling/smollm3, topic: *abstract, where: Abstract, check: same, inputs: {value: $t12.few@smollm3-3440000}, reported: ≈ 0.72}
- {id: abstract-ceiling/qwen, topic: *abstract, where: Abstract, check: same, inputs: {value: $t12.few@qwen}, reported: ≈ 0.72}
- {id: abstract-160m-drop, topic: *abstract, where: Abstract, check: difference, inputs: {a: $t14.rec@baseline, b: $t14.rec@top}, reported: 16.7}
- id: abstract-2.8b-rise
  topic: *abstract
  where: Abstract
  check: difference
  inputs: {a: $t15.rec@top, b: $t15.rec@baseline}
  reported: 33.3
  support:
    why: The rise is 2 prompts of 6. At best, both prompts that changed went the same way.
    check: binomial_p
    k: 2
    n: 2
    alternative: greater
- {id: abstract-smollm3-specificity, topic: *abstract, where: Abstract, check: same, inputs: {value: $t17.specificity@smollm3}, reported: −0.043}

- {id: t21-as-t1, topic: &copies One table against another, for_each: t21, columns: [mean, delta], check: same, inputs: {value: $t1.*@$group}, reported: $*}
- {id: t2-as-t23/160m, topic: *copies, where: Table 2, check: same, inputs: {value: 0.861}, reported: $t2.controls@160m}
- {id: t2-as-t23/1b, topic: *copies, where: Table 2, check: same, inputs: {value: 0.639}, reported: $t2.controls@1b}
- {id: t24-as-t23, topic: *copies, for_each: t24@alt function, columns: [eb_160m, eb_1b], check: same, inputs: {value: $t23.*@$term}, reported: $*}
- {id: t39-as-t4, topic: *copies, for_each: t39, columns: [overall, t0, t3, t7], check: same, inputs: {value: $t4.*@$row}, reported: $*}
- {id: t20-as-t6, topic: *copies, for_each: t20, columns: [rho, p], check: same, inputs: {value: $t6.*@$term}, reported: $*}
- {id: t9-as-t7, topic: *copies, for_each: t9, check: same, inputs: {value: $t7.rho@$row}, reported: $rho}
- {id: t8-as-t25, topic: *copies, for_each: t8, columns: [share, p], check: same, inputs: {value: $t25.*@$row}, reported: $*}
- {id: t10-as-t26, topic: *copies, for_each: t10, columns: [share, early, late], check: same, inputs: {value: $t26.*@$row}, reported: $*}
- {id: t35-as-t11, topic: *copies, for_each: t35, columns: [eb, zero, few, gain, relative], check: same, inputs: {value: $t11.*@$row}, reported: $*}
- {id: t40-as-t13, topic: *copies, for_each: t40, columns: [eb, zero, few, gain, relative], check: same, inputs: {value: $t13.*@$row}, reported: $*}
- {id: t11-eb-as-t19, topic: *copies, for_each: t11, check: same, inputs: {value: $t19.eb@$row}, reported: $eb}
- {id: t13-eb-as-t19, topic: *copies, for_each: t13, check: same, inputs: {value: $t19.eb@$row}, reported: $eb}
- {id: t11-zero-as-t19, topic: *copies, for_each: t11, check: same, inputs: {value: $t19.gen@$row}, reported: $zero}
- {id: t12-as-t27, topic: *copies, for_each: t12, columns: [zero, few, gain], check: same, inputs: {value: $t27.*@$row}, reported: $*}
- {id: t14-as-t19, topic: *copies, for_each: t14@baseline, columns: [rec, gen], check: same, inputs: {value: $t19.*@160m-120000}, reported: $*}
- {id: t15-as-t19, topic: *copies, for_each: t15@baseline, columns: [rec, gen], check: same, inputs: {value: $t19.*@2.8b-143000}, reported: $*}
- {id: t32-as-t14, topic: *copies, for_each: t32, columns: &scores [rec, gen, rec_delta, gen_delta], check: same, inputs: {value: $t14.*@$condition}, reported: $*}
- {id: t34-as-t15, topic: *copies, for_each: t34, columns: *scores, check: same, inputs: {value: $t15.*@$condition}, reported: $*}
- {id: t16-as-t14, topic: *copies, for_each: t16@160m, columns: &sets [top, random, bottom], check: same, inputs: {value: $t14.rec_delta@*}, reported: $*}
- {id: t16-as-t15, topic: *copies, for_each: t16@2.8b, columns: *sets, check: same, inputs: {value: $t15.rec_delta@*}, reported: $*}
- {id: t28-as-t17, topic: *copies, for_each: t28, columns: &c5 [baseline, top, random, delta, specificity], check: same, inputs: {value: $t17.*@$row}, reported: $*}
- {id: t29-as-t17, topic: *copies, for_each: t29, columns: *c5, check: same, inputs: {value: $t17.*@$row}, reported: $*}
# CRFM's 9-term share is a majority of seeds in Table 25; Table 30 does not say what it is.
- {id: t30-lead-as-t25, topic: *copies, for_each: t30@row!=crfm-9t&row!=qwen, check: same, inputs: {value: $t25.share@$row}, reported: $lead}
- {id: t30-strict-as-t26, topic: *copies, for_each: t30@row!=crfm-9t&row!=qwen, check: same, inputs: {value: $t26.share@$row}, reported: $strict}
- {id: t30-late-as-t26, topic: *copies, for_each: t30@row!=crfm-9t&row!=qwen, check: same, inputs: {value: $t26.late@$row}, reported: $late}
- {id: t30-as-t17, topic: *copies, for_each: t17, where: Table 30, check: same, inputs: {value: $specificity}, reported: $t30.specificity@$row}

- table: final
  rows: |
    row     | checkpoint
    160m    | 160m-143000
    1b      | 1b-143000
    2.8b    | 2.8b-143000
    olmo    | olmo-143000
    crfm    | crfm-400000
    smollm3 | smollm3-3440000
    qwen    | qwen
- id: t30-gain-as-t27
  topic: Few-shot gains of the 41-term rows in Table 30 against Table 27
  for_each: final
  where: Table 30
  check: same
  inputs: {value: $t27.gain@$checkpoint, threshold: 0}
  reported: $t30.gain@$row
  note: >-
    Table 30 gives the same gain in its 9-term and 41-term rows, so the column may come from a 9-term run
    and differ only in its label.

- {id: crfm-seed-5-share, topic: &text The discussion against the tables, where: Section 5.2, check: same, inputs: {value: $t25.share@crfm-x5}, reported: 51%}
- {id: crfm-specificity, topic: *text, where: Section 5.2, check: same, inputs: {value: $t17.specificity@crfm, threshold: 0}, reported: +0.106}
- {id: smollm3-late-rho, topic: *text, where: Section 5.2, check: min, inputs: {values: $t10.late}, reported: -0.281}
- {id: largest-41-term-gain, topic: *text, where: Section 5.2, check: max, inputs: {values: $t12.gain}, reported: +37.0}
