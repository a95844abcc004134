site_name: metarl-l2f
theme: {name: readthedocs, highlightjs: false}
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/
not_in_nav: /results/
validation:
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - How to:
      - usage.md
      - your-own.md
      - tuning.md
      - comparing.md
      - studies.md
      - cluster.md
      - few-shot.md
      - image-sets.md
      - tracking.md
  - Reference:
      - algorithms.md
      - environments.md
      - settings.md
      - python.md
      - runs.md
      - CHANGELOG.md
  - Results:
      - leaderboard.md
      - results.md
      - few-shot-results.md
      - performance.md
  - code-tour.md
