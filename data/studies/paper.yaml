# The paper's grid, on this project's prompts: 81 checkpoints of seven models.

# The lifecycle (C1, C4).
- models:
    - pythia-160m-deduped
    - pythia-1b-deduped
    - pythia-2.8b-deduped
    - olmo-1b
    - crfm-gpt2-small-x21
    - crfm-gpt2-small-x49
    - crfm-gpt2-small-x81
    - crfm-gpt2-small-x343
    - crfm-gpt2-small-x777
    - smollm3-3b
    - qwen2.5-1.5b
  steps: paper
  only: [binding, recognition, generation]

# The small sets and the controls, which the paper runs on Pythia alone.
- models: &pythia [pythia-160m-deduped, pythia-1b-deduped, pythia-2.8b-deduped]
  steps: paper
  prompts: [pilot, expanded, robustness, controls]
  only: [binding, recognition, generation]

# Few-shot (C3) early and late, and ablation (C5) late.
- {models: *pythia, steps: [15000], only: [fewshot]}
- {models: *pythia, steps: [143000], only: [fewshot, ablation, perturbations]}
- {models: olmo-1b, steps: [80000], only: [fewshot]}
- {models: olmo-1b, steps: [738020], only: [fewshot, ablation], ablate_on: recognition}
- models: &crfm [crfm-gpt2-small-x21, crfm-gpt2-small-x49, crfm-gpt2-small-x81, crfm-gpt2-small-x343, crfm-gpt2-small-x777]
  steps: [1000]
  only: [fewshot]
- {models: *crfm, steps: [400000], only: [fewshot, ablation], ablate_on: recognition}
- {models: smollm3-3b, steps: [40000], only: [fewshot]}
- {models: smollm3-3b, steps: [3440000], only: [fewshot, ablation], ablate_on: recognition}
- {models: qwen2.5-1.5b, only: [fewshot, ablation], ablate_on: recognition}

# The pilot's few-shot and ablation tables, and sampling.
- {models: pythia-160m-deduped, steps: [15000, 30000], prompts: pilot, only: [fewshot]}
- {models: pythia-1b-deduped, steps: [15000], prompts: pilot, only: [fewshot]}
- {models: pythia-160m-deduped, steps: [120000], prompts: pilot, only: [ablation]}
- {models: pythia-2.8b-deduped, steps: [143000], prompts: pilot, only: [ablation]}
- {models: pythia-160m-deduped, steps: [15000, 120000], prompts: pilot, only: [sampling]}
- {models: [pythia-1b-deduped, pythia-2.8b-deduped], steps: [15000, 143000], prompts: pilot, only: [sampling]}
