site_name: acqenv
site_description: Active feature acquisition, as Gymnasium environments and agents.
site_dir: build/site
use_directory_urls: false # so that the site also works from a folder, with no server
strict: true
theme:
  name: readthedocs
  highlightjs: false # it would be loaded from another host
extra_css: [site/style.css]
exclude_docs: |
  site/*.py
  site/*.js
hooks: [docs/site/hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warnings: false }
            extensions: [docs/site/roles.py]
            inherited_members: true
            show_bases: false
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - Home: index.md
  - Words: words.md
  - From your table to a decision:
      - Tutorial: tutorial.md
      - Your own data: data.md
      - Files and values: files.md
      - Prices and rules: prices.md
      - Records with gaps: records.md
      - Splits: splits.md
      - Decisions: decisions.md
      - Rounds: rounds.md
      - Referral, stakes and a total budget: stakes.md
      - Guarantees: guarantees.md
      - Following your own model: following.md
      - Using a model: using.md
      - Serving: serving.md
  - Research:
      - The decision process: process.md
      - Environments: environments.md
      - Built-in tasks: tasks.md
      - Other RL libraries: libraries.md
      - Benchmarking: benchmarking.md
      - Beside AFABench: afabench.md
      - Agents: agents.md
      - Baselines: baselines.md
      - The learner: auto.md
      - Models: models.md
      - The selector: theory.md
  - Results:
      - Leaderboard: leaderboard.md
      - Reproductions: reproductions.md
      - Figures: figures.md
  - Reference:
      - The command line: command-line.md
      - acqenv: api/acqenv.md
      - agents: api/agents.md
      - benchmarks: api/benchmarks.md
      - generative: api/generative.md
      - theory: api/theory.md
      - The saved format: saved-format.md
  - Development:
      - Architecture: architecture.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
