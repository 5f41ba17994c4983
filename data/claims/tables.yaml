# Tables of "Attention-Head Binding as a Term-Conditioned Mechanistic Marker of Accessibility Concept
# Emergence in Language Models" (Tran, 2026), with every number as printed. The first column names the row.
# `model` and `step` are the warehouse's names for it; OLMo's "15k" and "143k" are steps 80000 and 738020.
# In Table 5, `< 0.001` stands for three stars, as it does wherever the paper prints both.

- table: t1
  where: Table 1
  rows: |
    group          | mean | delta | p       | d
    nonsense       | 0.26 | +0.48 | < 0.001 | 2.9
    cross-language | 0.41 | +0.33 | < 0.001 | 1.8
    rare           | 0.50 | +0.24 | < 0.001 | 1.2
    real           | 0.74 | —     | —       | —

- table: t2
  where: Table 2
  rows: |
    model | controls | real | delta
    160m  | 0.861    | 0.74 | +0.121
    1b    | 0.639    | 0.74 | -0.101

- table: t4
  where: Table 4
  rows: |
    row         | model               | step   | overall | t0    | t3    | t7
    160m-15000  | pythia-160m-deduped | 15000  | 0.334   | 0.333 | 0.330 | 0.321
    160m-120000 | pythia-160m-deduped | 120000 | 0.307   | 0.314 | 0.292 | 0.291
    1b-15000    | pythia-1b-deduped   | 15000  | 0.379   | 0.368 | 0.394 | 0.351
    1b-143000   | pythia-1b-deduped   | 143000 | 0.310   | 0.124 | 0.294 | 0.328
    2.8b-15000  | pythia-2.8b-deduped | 15000  | 0.302   | 0.229 | 0.304 | 0.348
    2.8b-143000 | pythia-2.8b-deduped | 143000 | 0.211   | 0.167 | 0.185 | 0.260

- table: t5
  where: Table 5
  rows: |
    row  | model               | early | late  | late_p  | means | means_p
    160m | pythia-160m-deduped | +0.52 | -0.13 | ns      | +0.93 | < 0.001
    1b   | pythia-1b-deduped   | +0.61 | -0.31 | < 0.001 | -0.29 | ns
    2.8b | pythia-2.8b-deduped | +0.58 | -0.28 | < 0.001 | +0.29 | ns

- table: t6
  where: Table 6
  rows: |
    term              | rho   | p
    color contrast    | +0.68 | < 0.001
    focus indicator   | +0.68 | < 0.001
    heading structure | +0.67 | < 0.001
    tab order         | +0.48 | 0.008
    skip link         | +0.40 | 0.031
    alt text          | +0.38 | 0.042
    screen reader     | +0.30 | 0.111
    form validation   | +0.34 | 0.072
    aria attribute    | +0.07 | 0.714

- table: t7
  where: Table 7
  rows: |
    row  | model               | rho   | p
    160m | pythia-160m-deduped | 0.333 | 0.0009
    1b   | pythia-1b-deduped   | 0.166 | 0.107
    2.8b | pythia-2.8b-deduped | 0.338 | 0.0008

- table: t8
  where: Table 8
  rows: |
    row     | k   | n   | share | p
    160m    | 3   | 41  | 7%    | 1.000
    1b      | 30  | 41  | 73.2% | 0.0022
    2.8b    | 27  | 34  | 79.4% | 0.0004
    olmo    | 36  | 40  | 90.0% | < 0.0001
    crfm    | 149 | 205 | 72.7% | << 0.001
    smollm3 | 21  | 41  | 51.2% | 0.500

- table: t9
  where: Table 9
  rows: |
    row  | low   | high  | rho
    160m | 0.642 | 0.831 | 0.333
    1b   | 0.595 | 0.646 | 0.166
    2.8b | 0.858 | 0.897 | 0.338

- table: t10
  where: Table 10
  rows: |
    row     | share | early  | late   | n
    160m    | 46%   | +0.293 | +0.044 | 28
    1b      | 54%   | +0.239 | -0.054 | 28
    2.8b    | 43%   | +0.262 | +0.270 | 28
    olmo    | 44%   | +0.210 | -0.181 | 27
    crfm    | 42%   | +0.252 | +0.085 | 41
    smollm3 | 55%   | +0.118 | -0.281 | 40

- table: t11
  where: Table 11
  rows: |
    row        | model               | step  | eb    | zero  | few   | gain  | relative
    160m-15000 | pythia-160m-deduped | 15000 | 0.644 | 0.333 | 0.944 | +61.1 | +183%
    160m-30000 | pythia-160m-deduped | 30000 | 0.642 | 0.667 | 0.944 | +27.8 | +42%
    1b-15000   | pythia-1b-deduped   | 15000 | 0.646 | 0.556 | 0.944 | +38.9 | +70%

- table: t12
  where: Table 12
  rows: |
    row             | zero  | few   | gain
    160m-15000      | 0.328 | 0.653 | +32.5
    160m-143000     | 0.321 | 0.648 | +32.7
    1b-15000        | 0.362 | 0.713 | +35.1
    1b-143000       | 0.365 | 0.734 | +37.0
    2.8b-15000      | 0.467 | 0.791 | +32.5
    2.8b-143000     | 0.503 | 0.740 | +23.8
    olmo-15000      | 0.416 | 0.697 | +28.0
    olmo-143000     | 0.478 | 0.694 | +21.5
    smollm3-40000   | 0.486 | 0.667 | +18.0
    smollm3-3440000 | 0.508 | 0.698 | +19.0
    qwen            | 0.542 | 0.724 | +18.2
    crfm-400000     | 0.072 | 0.147 | +7.6

- table: t13
  where: Table 13
  rows: |
    row        | model               | step  | eb    | zero  | few   | gain  | relative
    160m-15000 | pythia-160m-deduped | 15000 | 0.644 | 0.228 | 0.531 | +30.2 | +132%
    160m-30000 | pythia-160m-deduped | 30000 | 0.642 | 0.303 | 0.593 | +29.0 | +96%
    1b-15000   | pythia-1b-deduped   | 15000 | 0.646 | 0.309 | 0.611 | +30.2 | +98%

- table: t14
  where: Table 14
  rows: |
    condition | rec   | gen   | rec_delta | gen_delta
    baseline  | 0.667 | 0.556 | —         | —
    top       | 0.500 | 0.444 | -0.167    | -0.111
    random    | 0.600 | 0.544 | -0.067    | -0.011
    bottom    | 0.667 | 0.556 | 0.000     | 0.000

- table: t15
  where: Table 15
  rows: |
    condition | rec   | gen   | rec_delta | gen_delta
    baseline  | 0.500 | 0.833 | —         | —
    top       | 0.833 | 0.778 | +0.333    | -0.055
    random    | 0.500 | 0.822 | 0.000     | -0.011
    bottom    | 0.500 | 0.833 | 0.000     | 0.000

- table: t16
  where: Table 16
  rows: |
    row  | top      | random  | bottom
    160m | -16.7 pp | -6.7 pp | 0.0 pp
    2.8b | +33.3 pp | 0.0 pp  | 0.0 pp

- table: t17
  where: Table 17
  rows: |
    row     | model               | step    | baseline | top   | random | delta  | specificity
    160m    | pythia-160m-deduped | 143000  | 0.946    | 0.834 | 0.834  | -0.112 | +0.137
    1b      | pythia-1b-deduped   | 143000  | 0.917    | 0.766 | 0.766  | -0.151 | +0.117
    2.8b    | pythia-2.8b-deduped | 143000  | 0.873    | 0.800 | 0.837  | -0.073 | +0.110
    olmo    | olmo-1b             | 738020  | 0.990    | 0.980 | 0.985  | -0.010 | -0.006
    crfm    | —                   | —       | 0.783    | 0.677 | 0.771  | -0.106 | +0.081
    smollm3 | smollm3-3b          | 3440000 | 0.868    | 0.834 | 0.843  | -0.034 | -0.043
    qwen    | qwen2.5-1.5b        | -1      | 0.995    | 0.985 | 0.990  | -0.010 | +0.005

- table: t19
  where: Table 19
  rows: |
    row         | model               | step   | rec   | gen   | beh   | eb    | eb_max | layer
    160m-0      | pythia-160m-deduped | 0      | 0.167 | 0.000 | 0.083 | 0.157 | 0.307  | 6
    160m-15000  | pythia-160m-deduped | 15000  | 0.000 | 0.333 | 0.167 | 0.644 | 0.717  | 3
    160m-30000  | pythia-160m-deduped | 30000  | 0.167 | 0.667 | 0.417 | 0.642 | 0.780  | 3
    160m-60000  | pythia-160m-deduped | 60000  | 0.167 | 0.556 | 0.361 | 0.684 | 0.856  | 1
    160m-90000  | pythia-160m-deduped | 90000  | 0.500 | 0.556 | 0.528 | 0.734 | 0.906  | 11
    160m-120000 | pythia-160m-deduped | 120000 | 0.667 | 0.556 | 0.611 | 0.821 | 0.917  | 8
    160m-140000 | pythia-160m-deduped | 140000 | 0.667 | 0.556 | 0.611 | 0.816 | 0.916  | 3
    160m-143000 | pythia-160m-deduped | 143000 | 0.500 | 0.500 | 0.500 | 0.831 | 0.915  | 3
    1b-0        | pythia-1b-deduped   | 0      | 0.333 | 0.000 | 0.167 | 0.146 | 0.240  | 1
    1b-15000    | pythia-1b-deduped   | 15000  | 0.667 | 0.556 | 0.611 | 0.646 | 0.753  | 3
    1b-30000    | pythia-1b-deduped   | 30000  | 0.833 | 0.722 | 0.778 | 0.611 | 0.705  | 3
    1b-60000    | pythia-1b-deduped   | 60000  | 0.667 | 0.722 | 0.694 | 0.595 | 0.683  | 3
    1b-90000    | pythia-1b-deduped   | 90000  | 0.500 | 0.778 | 0.639 | 0.598 | 0.750  | 3
    1b-120000   | pythia-1b-deduped   | 120000 | 0.667 | 0.667 | 0.667 | 0.608 | 0.802  | 3
    1b-140000   | pythia-1b-deduped   | 140000 | 0.667 | 0.833 | 0.750 | 0.607 | 0.823  | 3
    1b-143000   | pythia-1b-deduped   | 143000 | 0.667 | 0.944 | 0.806 | 0.599 | 0.826  | 0
    2.8b-0      | pythia-2.8b-deduped | 0      | 0.500 | 0.000 | 0.250 | 0.196 | 0.324  | 1
    2.8b-15000  | pythia-2.8b-deduped | 15000  | 0.667 | 0.611 | 0.639 | 0.885 | 0.918  | 6
    2.8b-30000  | pythia-2.8b-deduped | 30000  | 0.833 | 0.667 | 0.750 | 0.897 | 0.933  | 12
    2.8b-60000  | pythia-2.8b-deduped | 60000  | 0.500 | 0.833 | 0.667 | 0.888 | 0.941  | 30
    2.8b-90000  | pythia-2.8b-deduped | 90000  | 0.667 | 0.833 | 0.750 | 0.882 | 0.928  | 27
    2.8b-120000 | pythia-2.8b-deduped | 120000 | 0.667 | 0.889 | 0.778 | 0.881 | 0.932  | 30
    2.8b-140000 | pythia-2.8b-deduped | 140000 | 0.667 | 0.889 | 0.778 | 0.858 | 0.940  | 4
    2.8b-143000 | pythia-2.8b-deduped | 143000 | 0.500 | 0.833 | 0.667 | 0.870 | 0.941  | 4

- table: t20
  where: Table 20
  rows: |
    term              | eb   | sd   | beh  | rho   | p
    color contrast    | 0.76 | 0.18 | 0.68 | +0.68 | < 0.001
    focus indicator   | 0.75 | 0.19 | 0.61 | +0.68 | < 0.001
    heading structure | 0.74 | 0.17 | 0.65 | +0.67 | < 0.001
    tab order         | 0.68 | 0.21 | 0.55 | +0.48 | 0.008
    skip link         | 0.71 | 0.20 | 0.57 | +0.40 | 0.031
    alt text          | 0.69 | 0.22 | 0.52 | +0.38 | 0.042
    screen reader     | 0.70 | 0.23 | 0.60 | +0.30 | 0.111
    form validation   | 0.65 | 0.24 | 0.53 | +0.34 | 0.072
    aria attribute    | 0.42 | 0.15 | 0.76 | +0.07 | 0.714

- table: t21
  where: Table 21
  rows: |
    group          | mean | sd   | delta | p
    nonsense       | 0.26 | 0.07 | +0.48 | < 0.001
    cross-language | 0.41 | 0.11 | +0.33 | < 0.001
    rare           | 0.50 | 0.25 | +0.24 | < 0.001
    real           | 0.74 | 0.20 | —     | —

- table: t22
  where: Table 22
  rows: |
    group             | mean | delta | p
    backwards         | 0.82 | -0.05 | 0.34
    cross-term        | 0.78 | -0.01 | 0.89
    semantic-field    | 0.77 | 0.00  | 0.98
    frequency-matched | 0.72 | +0.05 | 0.28
    random            | 0.75 | +0.02 | 0.71

- table: t23
  where: Table 23
  rows: |
    term             | eb_160m | eb_1b | valid
    alt function     | 0.717   | 0.640 | no
    alt image        | 0.679   | 0.712 | yes
    screen editor    | 0.895   | 0.556 | no
    screen display   | 0.879   | 0.607 | no
    skip button      | 0.916   | 0.572 | no
    skip menu        | 0.917   | 0.596 | no
    focus selector   | 0.740   | 0.684 | no
    focus element    | 0.722   | 0.597 | no
    heading label    | 0.903   | 0.659 | no
    heading tag      | 0.916   | 0.616 | yes
    color gradient   | 0.916   | 0.681 | no
    color scheme     | 0.917   | 0.578 | no
    aria property    | 0.837   | 0.617 | no
    aria role        | 0.842   | 0.761 | yes
    landmark section | 0.917   | 0.772 | no

- table: t24
  where: Table 24
  rows: |
    term              | eb_160m | eb_1b
    alt function      | 0.717   | 0.640
    alt parameter     | 0.708   | 0.618
    alt variable      | 0.725   | 0.671
    screen printer    | 0.916   | 0.635
    screen monitor    | 0.840   | 0.594
    screen output     | 0.846   | 0.676
    skip variable     | 0.834   | 0.644
    skip function     | 0.834   | 0.647
    heading class     | 0.916   | 0.738
    heading style     | 0.864   | 0.632
    color syntax      | 0.917   | 0.643
    color variable    | 0.899   | 0.653
    focus loop        | 0.705   | 0.688
    focus event       | 0.757   | 0.631
    aria method       | 0.917   | 0.707
    aria function     | 0.905   | 0.590
    landmark variable | 0.917   | 0.705
    landmark class    | 0.890   | 0.826

- table: t25
  where: Table 25
  rows: |
    row        | model                | terms | k   | n   | share | p
    160m       | pythia-160m-deduped  | 41    | 3   | 41  | 7%    | 1.000
    1b         | pythia-1b-deduped    | 41    | 30  | 41  | 73.2% | 0.0022
    2.8b       | pythia-2.8b-deduped  | 34    | 27  | 34  | 79.4% | 0.0004
    olmo-9t    | olmo-1b              | 9     | 7   | 9   | 78%   | 0.090
    olmo       | olmo-1b              | 41    | 36  | 40  | 90.0% | < 0.0001
    crfm-9t    | —                    | 9     | 8   | 9   | 89%   | 0.020
    crfm-x1    | crfm-gpt2-small-x21  | 41    | 26  | 41  | 63.4% | 0.059
    crfm-x2    | crfm-gpt2-small-x49  | 41    | 32  | 41  | 78.0% | 0.0002
    crfm-x3    | crfm-gpt2-small-x81  | 41    | 36  | 41  | 87.8% | < 0.0001
    crfm-x4    | crfm-gpt2-small-x343 | 41    | 29  | 41  | 70.7% | 0.0058
    crfm-x5    | crfm-gpt2-small-x777 | 41    | 26  | 41  | 63.4% | 0.059
    crfm       | —                    | 41    | 149 | 205 | 72.7% | << 0.001
    smollm3-9t | smollm3-3b           | 9     | 3   | 9   | 33%   | 0.910
    smollm3    | smollm3-3b           | 41    | 21  | 41  | 51.2% | 0.500

- table: t26
  where: Table 26
  rows: |
    row        | model               | share | early  | late   | n
    160m       | pythia-160m-deduped | 46%   | +0.293 | +0.044 | 28
    1b         | pythia-1b-deduped   | 54%   | +0.239 | -0.054 | 28
    2.8b       | pythia-2.8b-deduped | 43%   | +0.262 | +0.270 | 28
    olmo-9t    | olmo-1b             | 62%   | +0.210 | -0.348 | 8
    olmo       | olmo-1b             | 44%   | +0.210 | -0.181 | 27
    crfm       | —                   | 42%   | +0.252 | +0.085 | 41
    smollm3-9t | smollm3-3b          | 67%   | +0.247 | -0.189 | 9
    smollm3    | smollm3-3b          | 55%   | +0.118 | -0.281 | 40

- table: t27
  where: Table 27
  rows: |
    row             | model               | step    | zero  | few   | gain
    160m-15000      | pythia-160m-deduped | 15000   | 0.328 | 0.653 | +32.5
    160m-143000     | pythia-160m-deduped | 143000  | 0.321 | 0.648 | +32.7
    1b-15000        | pythia-1b-deduped   | 15000   | 0.362 | 0.713 | +35.1
    1b-143000       | pythia-1b-deduped   | 143000  | 0.365 | 0.734 | +37.0
    2.8b-15000      | pythia-2.8b-deduped | 15000   | 0.467 | 0.791 | +32.5
    2.8b-143000     | pythia-2.8b-deduped | 143000  | 0.503 | 0.740 | +23.8
    olmo-15000      | olmo-1b             | 80000   | 0.416 | 0.697 | +28.0
    olmo-143000     | olmo-1b             | 738020  | 0.478 | 0.694 | +21.5
    smollm3-40000   | smollm3-3b          | 40000   | 0.486 | 0.667 | +18.0
    smollm3-3440000 | smollm3-3b          | 3440000 | 0.508 | 0.698 | +19.0
    qwen            | qwen2.5-1.5b        | -1      | 0.542 | 0.724 | +18.2
    crfm-x1-1000    | crfm-gpt2-small-x21 | 1000    | 0.077 | 0.107 | +3.0
    crfm-400000     | —                   | 400000  | 0.072 | 0.147 | +7.6

- table: t28
  where: Table 28
  rows: |
    row  | baseline | top   | random | delta  | specificity
    160m | 0.946    | 0.834 | 0.834  | -0.112 | +0.137
    1b   | 0.917    | 0.766 | 0.766  | -0.151 | +0.117
    2.8b | 0.873    | 0.800 | 0.837  | -0.073 | +0.110

- table: t29
  where: Table 29
  rows: |
    row     | baseline | top   | random | delta  | specificity
    olmo    | 0.990    | 0.980 | 0.985  | -0.010 | -0.006
    crfm    | 0.783    | 0.677 | 0.771  | -0.106 | +0.081
    smollm3 | 0.868    | 0.834 | 0.843  | -0.034 | -0.043
    qwen    | 0.995    | 0.985 | 0.990  | -0.010 | +0.005

- table: t30
  where: Table 30
  rows: |
    row        | lead | strict | late   | specificity | gain
    160m       | 7%   | 46%    | +0.044 | +0.137      | +0.309
    1b         | 73%  | 54%    | -0.054 | +0.117      | +0.272
    2.8b       | 79%  | 43%    | +0.270 | +0.110      | +0.194
    olmo-9t    | 78%  | 62%    | -0.348 | -0.006      | +0.075
    olmo       | 90%  | 44%    | -0.181 | -0.006      | +0.075
    crfm-9t    | 56%  | 33%    | +0.442 | +0.081      | +0.073
    crfm       | 73%  | 42%    | +0.085 | +0.081      | +0.073
    smollm3-9t | 33%  | 67%    | -0.189 | -0.043      | -0.022
    smollm3    | 51%  | 55%    | -0.281 | -0.043      | -0.022
    qwen       | —    | —      | —      | +0.005      | +0.182

- table: t31
  where: Table 31
  rows: |
    head | rank | bsi
    L3H0 | 1    | 0.951
    L2H8 | 2    | 0.830
    L3H2 | 3    | 0.761
    L0H0 | 4    | 0.617

- table: t32
  where: Table 32
  rows: |
    condition | rec   | gen   | rec_delta | gen_delta
    baseline  | 0.667 | 0.556 | —         | —
    top       | 0.500 | 0.444 | -0.167    | -0.111
    random    | 0.600 | 0.544 | -0.067    | -0.011
    bottom    | 0.667 | 0.556 | 0.000     | 0.000

- table: t33
  where: Table 33
  rows: |
    head  | rank | bsi
    L1H12 | 1    | 0.937
    L1H11 | 2    | 0.865
    L4H16 | 3    | 0.850
    L1H6  | 4    | 0.780

- table: t34
  where: Table 34
  rows: |
    condition | rec   | gen   | rec_delta | gen_delta
    baseline  | 0.500 | 0.833 | —         | —
    top       | 0.833 | 0.778 | +0.333    | -0.055
    random    | 0.500 | 0.822 | 0.000     | -0.011
    bottom    | 0.500 | 0.833 | 0.000     | 0.000

- table: t35
  where: Table 35
  rows: |
    row        | eb    | zero  | few   | gain  | relative
    160m-15000 | 0.644 | 0.333 | 0.944 | +61.1 | +183%
    160m-30000 | 0.642 | 0.667 | 0.944 | +27.8 | +42%
    1b-15000   | 0.646 | 0.556 | 0.944 | +38.9 | +70%

- table: t39
  where: Table 39
  rows: |
    row         | overall | t0    | t3    | t7
    160m-15000  | 0.334   | 0.333 | 0.330 | 0.321
    160m-120000 | 0.307   | 0.314 | 0.292 | 0.291
    1b-15000    | 0.379   | 0.368 | 0.394 | 0.351
    1b-143000   | 0.310   | 0.124 | 0.294 | 0.328
    2.8b-15000  | 0.302   | 0.229 | 0.304 | 0.348
    2.8b-143000 | 0.211   | 0.167 | 0.185 | 0.260

- table: t40
  where: Table 40
  rows: |
    row        | eb    | zero  | few   | gain  | relative
    160m-15000 | 0.644 | 0.228 | 0.531 | +30.2 | +132%
    160m-30000 | 0.642 | 0.303 | 0.593 | +29.0 | +96%
    1b-15000   | 0.646 | 0.309 | 0.611 | +30.2 | +98%
