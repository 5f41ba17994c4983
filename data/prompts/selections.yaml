# Subsets of another bundled set. Without `prompt_ids`, a selection takes every prompt of its terms.
pilot:
  from: canonical
  terms: [screen reader, skip link, alt text]
  prompt_ids: [rec_001, rec_002, gen_001, gen_002]
expanded:
  from: canonical
  terms: &nine
    - screen reader
    - skip link
    - alt text
    - color contrast
    - focus indicator
    - heading structure
    - aria attribute
    - keyboard navigation
    - landmark region
  prompt_ids: [rec_001, rec_002, gen_001, gen_002]
robustness:
  from: canonical
  terms: *nine
