# Printed values against the authors' released data. `source: imported` keeps other rows out of it, and `n`
# leaves a claim unchecked if the warehouse holds only part of the data.

- id: t19-data-rec
  topic: &pilot Pilot scores and EB* against the released rows
  for_each: t19
  check: data
  inputs: &summary
    {source: imported, analysis: summary, prompt_set: release-pilot, model: $model, step: $step, quantity: recognition, n: 6}
  reported: $rec
  needs: &pilot_release Run `ebstar import DIR` on the authors' pilot release.
- {id: t19-data-gen, topic: *pilot, for_each: t19, check: data, inputs: {<<: *summary, quantity: generation}, reported: $gen, needs: *pilot_release}
- {id: t19-data-beh, topic: *pilot, for_each: t19, check: data, inputs: {<<: *summary, quantity: behaviour, n: 12}, reported: $beh, needs: *pilot_release}
- {id: t19-data-eb, topic: *pilot, for_each: t19, check: data, inputs: {<<: *summary, quantity: eb_star, n: 12}, reported: $eb, needs: *pilot_release}
- {id: t19-data-eb-max, topic: *pilot, for_each: t19, check: data, inputs: {<<: *summary, quantity: eb_star_max, n: 12}, reported: $eb_max, needs: *pilot_release}
- {id: t19-data-layer, topic: *pilot, for_each: t19, check: data, inputs: {<<: *summary, quantity: best_layer, n: 12}, reported: $layer, needs: *pilot_release}

- id: t7-data-rho
  topic: &described Table 7 as described, a permutation test over 8 checkpoints
  for_each: t7
  check: data
  inputs: &means
    {source: imported, analysis: association, prompt_set: release-pilot, model: $model, quantity: rho_checkpoints, checkpoints: all, n: 8}
  reported: $rho
  needs: *pilot_release
- {id: t7-data-p, topic: *described, for_each: t7, check: data, inputs: {<<: *means, column: p_value, alternative: two-sided}, reported: $p, needs: *pilot_release}
- {id: t7-data-rho-96-rows, topic: &rows Table 7 read as 96 rows with the t approximation, for_each: t7, check: data, inputs: {<<: *means, quantity: rho_prompts, n: 96}, reported: $rho, needs: *pilot_release}
- {id: t7-data-p-96-rows, topic: *rows, for_each: t7, check: data, inputs: {<<: *means, quantity: rho_prompts, n: 96, column: p_value, alternative: two-sided}, reported: $p, needs: *pilot_release}

- id: t11-data-zero
  topic: &unlock Few-shot scores against the released rows
  for_each: t11
  check: data
  inputs: &unlock_pilot
    {source: imported, analysis: unlock, prompt_set: release-pilot, model: $model, step: $step, group: definition, procedure: published, quantity: zero_shot, n: 6}
  reported: $zero
  needs: *pilot_release
- {id: t11-data-few, topic: *unlock, for_each: t11, check: data, inputs: {<<: *unlock_pilot, quantity: few_shot}, reported: $few, needs: *pilot_release}
- {id: t11-data-gain, topic: *unlock, for_each: t11, check: data, inputs: {<<: *unlock_pilot, quantity: gain}, reported: $gain, needs: *pilot_release, support: {procedure: calibrated}}
- {id: t11-data-relative, topic: *unlock, for_each: t11, check: data, inputs: {<<: *unlock_pilot, quantity: relative_gain}, reported: $relative, needs: *pilot_release}
- id: t13-data-zero
  topic: *unlock
  for_each: t13
  check: data
  inputs: &unlock_nine {<<: *unlock_pilot, prompt_set: release-100, n: 54}
  reported: $zero
  needs: &full_release Run `ebstar import DIR` on the whole of the authors' full release.
- {id: t13-data-few, topic: *unlock, for_each: t13, check: data, inputs: {<<: *unlock_nine, quantity: few_shot}, reported: $few, needs: *full_release}
- {id: t27-data-zero, topic: *unlock, for_each: t27@row!=crfm-x1-1000, check: data, inputs: {<<: *unlock_pilot, prompt_set: release-canonical, n: 246}, reported: $zero, needs: *full_release}
- {id: t27-data-few, topic: *unlock, for_each: t27@row!=crfm-x1-1000, check: data, inputs: {<<: *unlock_pilot, prompt_set: release-canonical, n: 246, quantity: few_shot}, reported: $few, needs: *full_release}

- id: t14-data-rec
  topic: &ablation Pilot ablations against the released totals
  for_each: t14
  check: data
  inputs: &ablation_160m
    {source: imported, analysis: ablation, prompt_set: release-pilot, model: pythia-160m-deduped, step: 120000, group: $condition, procedure: published, quantity: recognition_score, n: 6}
  reported: $rec
  needs: *pilot_release
- {id: t14-data-gen, topic: *ablation, for_each: t14, check: data, inputs: {<<: *ablation_160m, quantity: generation_score}, reported: $gen, needs: *pilot_release}
- {id: t15-data-rec, topic: *ablation, for_each: t15, check: data, inputs: &ablation_2b8 {<<: *ablation_160m, model: pythia-2.8b-deduped, step: 143000}, reported: $rec, needs: *pilot_release}
- {id: t15-data-gen, topic: *ablation, for_each: t15, check: data, inputs: {<<: *ablation_2b8, quantity: generation_score}, reported: $gen, needs: *pilot_release}
- id: t16-data-top/160m
  topic: *ablation
  where: Table 16
  check: data
  inputs: {<<: *ablation_160m, group: top, quantity: recognition_delta}
  reported: $t16.top@160m
  needs: *pilot_release
  support: {group: top vs random, quantity: recognition_rank, why: The control is the top set's rank among the random sets.}
- {id: t16-data-top/2.8b, topic: *ablation, where: Table 16, check: data, inputs: {<<: *ablation_2b8, group: top, quantity: recognition_delta}, reported: $t16.top@2.8b, needs: *pilot_release}

- id: t17-data
  topic: &canonical 41-term ablations against the released totals
  for_each: t17
  columns: [baseline, top, random]
  check: data
  inputs: &ablation_41
    {source: imported, analysis: ablation, prompt_set: release-canonical, model: $model, step: $step, group: "*", procedure: published, quantity: recognition_score, n: 205}
  reported: $*
  needs: *full_release
- {id: t17-data-delta, topic: *canonical, for_each: t17, check: data, inputs: {<<: *ablation_41, group: top, quantity: recognition_delta}, reported: $delta, needs: *full_release}
- {id: t17-data-specificity, topic: *canonical, for_each: t17, check: data, inputs: {<<: *ablation_41, group: top vs random, quantity: recognition_specificity}, reported: $specificity, needs: *full_release}

- id: t4-data-overall
  topic: &sampling Spread of sampled scores against the released rows
  for_each: t4
  check: data
  inputs: &spread
    {source: imported, analysis: sampling, prompt_set: release-pilot, model: $model, step: $step, group: overall, procedure: published, quantity: sd, n: 90}
  reported: $overall
  needs: *full_release
- {id: t4-data-t0, topic: *sampling, for_each: t4, check: data, inputs: {<<: *spread, group: T=0, n: 30}, reported: $t0, needs: *full_release}
- {id: t4-data-t3, topic: *sampling, for_each: t4, check: data, inputs: {<<: *spread, group: T=0.3, n: 30}, reported: $t3, needs: *full_release}
- {id: t4-data-t7, topic: *sampling, for_each: t4, check: data, inputs: {<<: *spread, group: T=0.7, n: 30}, reported: $t7, needs: *full_release}

- id: t23-data/160m
  topic: &controls EB* of control terms against the released rows
  for_each: t23
  check: data
  inputs: &v3
    {source: imported, analysis: controls, prompt_set: release-controls-v3, model: pythia-160m-deduped, step: 120000, term: $term, quantity: eb_star}
  reported: $eb_160m
  needs: *full_release
- {id: t23-data/1b, topic: *controls, for_each: t23, check: data, inputs: &v3_1b {<<: *v3, model: pythia-1b-deduped, step: 143000}, reported: $eb_1b, needs: *full_release}
- {id: t24-data/160m, topic: *controls, for_each: t24, check: data, inputs: {<<: *v3, prompt_set: release-controls-v4}, reported: $eb_160m, needs: *full_release}
- {id: t24-data/1b, topic: *controls, for_each: t24, check: data, inputs: {<<: *v3_1b, prompt_set: release-controls-v4}, reported: $eb_1b, needs: *full_release}

# The release spreads Pythia's terms over three sets, and its decoupling results use two of them.
- table: series
  rows: |
    row        | lead                                      | decoupling
    160m       | release-100+release-tier123+release-wave2 | release-100+release-tier123
    1b         | release-100+release-tier123+release-wave2 | release-100+release-tier123
    2.8b       | release-100+release-tier123+release-wave2 | release-100+release-tier123
    olmo-9t    | release-100                               | release-100
    olmo       | release-canonical                         | release-canonical
    crfm-x1    | release-canonical                         | —
    crfm-x2    | release-canonical                         | —
    crfm-x3    | release-canonical                         | —
    crfm-x4    | release-canonical                         | —
    crfm-x5    | release-canonical                         | —
    smollm3-9t | release-100                               | release-100
    smollm3    | release-canonical                         | release-canonical
- id: t25-data-share
  topic: &lifecycle Lead-lag and decoupling against the released rows
  for_each: t25
  check: data
  inputs: {source: imported, analysis: lead-lag, model: $model, prompt_set: $series.lead@$row, checkpoints: all, quantity: lead_share, n: $n}
  reported: $share
  needs: *full_release
# Scores are stored to four decimals, which breaks some ties between thirds. That can move a term or two.
- id: t26-data-share
  topic: *lifecycle
  for_each: t26
  check: data
  inputs: &decoupling
    {source: imported, analysis: decoupling, model: $model, prompt_set: $series.decoupling@$row, checkpoints: all, quantity: strict_share, n: $n, tolerance: 0.12}
  reported: $share
  needs: *full_release
  support: {quantity: decoupling}
- {id: t26-data-early, topic: *lifecycle, for_each: t26, check: data, inputs: {<<: *decoupling, quantity: rho_early, tolerance: 0.06}, reported: $early, needs: *full_release}
- {id: t26-data-late, topic: *lifecycle, for_each: t26, check: data, inputs: {<<: *decoupling, quantity: rho_late, tolerance: 0.06}, reported: $late, needs: *full_release}
