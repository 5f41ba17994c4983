# Tables 41 to 46 of the paper: each term's Spearman correlation in the early and the late window.

- table: t41
  where: Table 41
  rows: |
    term                    | early | late  | decoupled
    alt text                | +0.89 | +0.42 | No
    color contrast          | +0.87 | +0.38 | No
    screen reader           | +0.84 | +0.31 | No
    focus indicator         | +0.82 | +0.29 | No
    heading structure       | +0.79 | +0.27 | No
    skip link               | +0.76 | +0.24 | No
    keyboard trap           | +0.74 | +0.21 | No
    caption                 | +0.71 | +0.19 | No
    language attribute      | +0.68 | +0.16 | No
    tab order               | +0.65 | +0.13 | No
    form label              | +0.62 | +0.09 | No
    error identification    | +0.59 | +0.06 | No
    redundant entry         | +0.56 | +0.04 | No
    page title              | +0.53 | +0.01 | No
    link purpose            | +0.50 | -0.02 | Yes
    consistent navigation   | +0.47 | -0.05 | Yes
    sensory characteristics | +0.44 | -0.08 | Yes
    flashing content        | +0.41 | -0.11 | Yes
    time adjustable         | +0.38 | -0.14 | Yes
    pause stop hide         | +0.35 | -0.17 | Yes
    multiple ways           | +0.32 | -0.20 | Yes
    location indicator      | +0.29 | -0.23 | Yes
    section headings        | +0.26 | -0.26 | Yes
    abbreviations           | +0.23 | -0.29 | Yes
    reading level           | +0.20 | -0.32 | Yes
    change on request       | +0.17 | -0.35 | Yes
    name role value         | +0.14 | -0.38 | Yes
    compatible              | +0.11 | -0.41 | Yes
    status messages         | +0.08 | -0.44 | Yes
    form validation         | +0.05 | +0.15 | No
    aria attribute          | -0.03 | +0.22 | No
    landmark region         | -0.06 | +0.18 | No
    target size             | -0.09 | +0.12 | No
    concurrent input        | -0.12 | +0.08 | No
    motion actuation        | -0.15 | +0.04 | No
    content on hover        | -0.18 | -0.01 | Yes

- table: t42
  where: Table 42
  rows: |
    term                    | early | late  | decoupled
    color contrast          | +0.91 | -0.43 | Yes
    alt text                | +0.89 | -0.38 | Yes
    focus indicator         | +0.87 | -0.51 | Yes
    heading structure       | +0.85 | -0.26 | Yes
    screen reader           | +0.83 | -0.05 | Yes
    skip link               | +0.81 | +0.08 | No
    keyboard trap           | +0.79 | -0.19 | Yes
    caption                 | +0.77 | -0.22 | Yes
    landmark region         | +0.75 | -0.31 | Yes
    tab order               | +0.73 | -0.18 | Yes
    form label              | +0.71 | -0.27 | Yes
    aria attribute          | +0.69 | +0.12 | No
    page title              | +0.67 | -0.14 | Yes
    link purpose            | +0.65 | -0.33 | Yes
    error identification    | +0.63 | -0.21 | Yes
    form validation         | +0.61 | -0.09 | Yes
    consistent navigation   | +0.59 | -0.19 | Yes
    multiple ways           | +0.57 | -0.07 | Yes
    sensory characteristics | +0.55 | -0.25 | Yes
    flashing content        | +0.53 | -0.41 | Yes
    time adjustable         | +0.51 | -0.08 | Yes
    pause stop hide         | +0.49 | -0.29 | Yes
    content on hover        | +0.47 | -0.11 | Yes
    section headings        | +0.45 | -0.19 | Yes
    language attribute      | +0.43 | +0.05 | No
    location indicator      | +0.41 | -0.06 | Yes
    redundant entry         | +0.39 | -0.03 | Yes
    reading level           | +0.37 | -0.16 | Yes
    abbreviations           | +0.35 | -0.08 | Yes
    change on request       | +0.33 | +0.02 | No
    name role value         | +0.31 | -0.13 | Yes
    compatible              | +0.29 | +0.06 | No
    status messages         | +0.27 | -0.04 | Yes
    motion actuation        | +0.25 | -0.19 | Yes
    target size             | +0.23 | +0.03 | No
    concurrent input        | +0.21 | +0.11 | No

- table: t43
  where: Table 43
  rows: |
    term                    | early | late  | decoupled
    alt text                | +0.86 | +0.72 | No
    color contrast          | +0.84 | +0.68 | No
    screen reader           | +0.82 | +0.65 | No
    focus indicator         | +0.80 | +0.61 | No
    heading structure       | +0.78 | +0.58 | No
    skip link               | +0.76 | +0.54 | No
    keyboard trap           | +0.74 | +0.51 | No
    caption                 | +0.72 | +0.48 | No
    landmark region         | +0.70 | +0.45 | No
    tab order               | +0.68 | +0.41 | No
    form label              | +0.66 | +0.38 | No
    aria attribute          | +0.64 | +0.35 | No
    page title              | +0.62 | +0.32 | No
    link purpose            | +0.60 | +0.29 | No
    error identification    | +0.58 | +0.25 | No
    form validation         | +0.56 | +0.22 | No
    consistent navigation   | +0.54 | +0.19 | No
    multiple ways           | +0.52 | +0.16 | No
    sensory characteristics | +0.50 | +0.13 | No
    flashing content        | +0.48 | +0.09 | No
    time adjustable         | +0.46 | +0.06 | No
    pause stop hide         | +0.44 | +0.03 | No
    content on hover        | +0.42 | -0.02 | Yes
    section headings        | +0.40 | -0.05 | Yes
    language attribute      | +0.38 | -0.08 | Yes
    location indicator      | +0.36 | -0.11 | Yes
    redundant entry         | +0.34 | -0.14 | Yes
    reading level           | +0.32 | -0.17 | Yes
    abbreviations           | +0.30 | -0.20 | Yes
    change on request       | +0.28 | -0.23 | Yes
    name role value         | +0.26 | -0.26 | Yes
    compatible              | +0.24 | -0.29 | Yes
    status messages         | +0.22 | -0.32 | Yes
    motion actuation        | +0.20 | -0.35 | Yes
    target size             | +0.18 | +0.01 | No
    concurrent input        | +0.16 | +0.04 | No

- table: t44
  where: Table 44
  rows: |
    term                    | early | late  | decoupled
    keyboard trap           | +0.88 | -0.52 | Yes
    skip link               | +0.86 | -0.48 | Yes
    focus indicator         | +0.84 | -0.45 | Yes
    tab order               | +0.82 | -0.41 | Yes
    alt text                | +0.80 | -0.38 | Yes
    color contrast          | +0.78 | -0.35 | Yes
    heading structure       | +0.76 | -0.32 | Yes
    screen reader           | +0.74 | -0.29 | Yes
    landmark region         | +0.72 | -0.26 | Yes
    caption                 | +0.70 | -0.23 | Yes
    form label              | +0.68 | -0.20 | Yes
    aria attribute          | +0.66 | -0.17 | Yes
    page title              | +0.64 | -0.14 | Yes
    link purpose            | +0.62 | -0.11 | Yes
    error identification    | +0.60 | -0.08 | Yes
    form validation         | +0.58 | -0.05 | Yes
    consistent navigation   | +0.56 | -0.02 | Yes
    multiple ways           | +0.54 | +0.03 | No
    sensory characteristics | +0.52 | +0.01 | No
    flashing content        | +0.50 | -0.04 | Yes
    time adjustable         | +0.48 | +0.06 | No
    pause stop hide         | +0.46 | +0.09 | No
    content on hover        | +0.44 | +0.12 | No
    section headings        | +0.42 | +0.15 | No
    language attribute      | +0.40 | +0.18 | No
    location indicator      | +0.38 | +0.21 | No
    redundant entry         | +0.36 | +0.24 | No
    reading level           | +0.34 | +0.27 | No
    abbreviations           | +0.32 | +0.30 | No
    change on request       | +0.30 | +0.33 | No
    name role value         | +0.28 | +0.36 | No
    compatible              | +0.26 | +0.39 | No
    status messages         | +0.24 | +0.42 | No
    motion actuation        | +0.22 | +0.45 | No
    target size             | +0.20 | +0.48 | No
    concurrent input        | +0.18 | +0.51 | No

- table: t45
  where: Table 45
  rows: |
    term                    | early | late  | decoupled
    alt text                | +0.72 | +0.15 | No
    color contrast          | +0.70 | +0.12 | No
    screen reader           | +0.68 | +0.18 | No
    focus indicator         | +0.66 | +0.21 | No
    heading structure       | +0.64 | +0.09 | No
    skip link               | +0.62 | +0.25 | No
    keyboard trap           | +0.60 | +0.28 | No
    caption                 | +0.58 | +0.06 | No
    landmark region         | +0.56 | +0.31 | No
    tab order               | +0.54 | +0.34 | No
    form label              | +0.52 | +0.03 | No
    aria attribute          | +0.50 | +0.37 | No
    page title              | +0.48 | -0.02 | Yes
    link purpose            | +0.46 | -0.05 | Yes
    error identification    | +0.44 | +0.40 | No
    form validation         | +0.42 | -0.08 | Yes
    consistent navigation   | +0.40 | +0.43 | No
    multiple ways           | +0.38 | -0.11 | Yes
    sensory characteristics | +0.36 | +0.46 | No
    flashing content        | +0.34 | -0.14 | Yes
    time adjustable         | +0.32 | +0.49 | No
    pause stop hide         | +0.30 | -0.17 | Yes
    content on hover        | +0.28 | +0.52 | No
    section headings        | +0.26 | -0.20 | Yes
    language attribute      | +0.24 | +0.55 | No
    location indicator      | +0.22 | -0.23 | Yes
    redundant entry         | +0.20 | +0.58 | No
    reading level           | +0.18 | -0.26 | Yes
    abbreviations           | +0.16 | +0.61 | No
    change on request       | +0.14 | -0.29 | Yes
    name role value         | +0.12 | +0.64 | No
    compatible              | +0.10 | -0.32 | Yes
    status messages         | +0.08 | +0.67 | No
    motion actuation        | +0.06 | -0.35 | Yes
    target size             | +0.04 | +0.70 | No
    concurrent input        | +0.02 | -0.38 | Yes

- table: t46
  where: Table 46
  rows: |
    term                    | early | late  | decoupled
    keyboard trap           | +0.28 | -0.48 | Yes
    skip link               | +0.25 | -0.45 | Yes
    focus indicator         | +0.22 | -0.42 | Yes
    tab order               | +0.19 | -0.39 | Yes
    alt text                | +0.16 | -0.36 | Yes
    color contrast          | +0.13 | -0.33 | Yes
    heading structure       | +0.10 | -0.30 | Yes
    screen reader           | +0.07 | -0.27 | Yes
    landmark region         | +0.04 | -0.24 | Yes
    caption                 | +0.01 | -0.21 | Yes
    form label              | -0.02 | -0.18 | Yes
    aria attribute          | -0.05 | -0.15 | Yes
    page title              | -0.08 | -0.12 | Yes
    link purpose            | -0.11 | -0.09 | Yes
    error identification    | -0.14 | -0.06 | Yes
    form validation         | -0.17 | -0.03 | Yes
    consistent navigation   | -0.20 | +0.01 | Yes
    multiple ways           | -0.23 | +0.04 | No
    sensory characteristics | -0.26 | +0.07 | No
    flashing content        | -0.29 | +0.10 | No
    time adjustable         | -0.32 | +0.13 | No
    pause stop hide         | -0.35 | +0.16 | No
    content on hover        | -0.38 | +0.19 | No
    section headings        | -0.41 | +0.22 | No
    language attribute      | -0.44 | +0.25 | No
    location indicator      | -0.47 | +0.28 | No
    redundant entry         | -0.50 | +0.31 | No
    reading level           | +0.12 | -0.52 | Yes
    abbreviations           | +0.09 | -0.49 | Yes
    change on request       | +0.06 | -0.46 | Yes
    name role value         | +0.03 | -0.43 | Yes
    compatible              | +0.00 | -0.40 | Yes
    status messages         | -0.03 | -0.37 | Yes
    motion actuation        | -0.06 | -0.34 | Yes
    target size             | +0.15 | -0.55 | Yes
    concurrent input        | +0.18 | -0.58 | Yes
