site_name: fastsvm
site_description: Support vector machines that are fast, exact and certified
theme: readthedocs
exclude_docs: "*.py"

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            inherited_members: true
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3

markdown_extensions:
  - tables
  - toc: { permalink: true }

validation:
  anchors: warn
  omitted_files: warn

nav:
  - index.md
  - Using it:
      - tables.md
      - scikit-learn.md
      - guide.md
      - recipes.md
      - what-works.md
      - large-data.md
      - linear.md
      - kernels.md
      - outputs.md
      - inspection.md
      - explanations.md
      - tuning.md
      - solubility.md
      - command-line.md
      - model-files.md
      - exchange.md
      - deployment.md
      - other-tools.md
      - distributed.md
  - Reference:
      - api.md
      - mathematics.md
      - benchmarks.md
  - Working on it:
      - architecture.md
      - contributing.md
