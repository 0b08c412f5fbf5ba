site_name: robustboot
theme:
  name: readthedocs
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Choosing a method: choosing.md
  - Your data: data.md
  - Unequal spread: spread.md
  - Contrasts and comparisons: contrasts.md
  - Clusters: clusters.md
  - Tables and plots: tables.md
  - Groups and rolling windows: groups.md
  - From R and statsmodels: migrating.md
  - Your own model: equations.md
  - Saving a fit: saving.md
  - Embedding: embedding.md
  - Methods: methods.md
  - Evidence:
      - Speed: speed.md
      - Coverage: coverage.md
      - The search: search.md
      - The papers: papers.md
  - API reference: api.md
  - Architecture: architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            filters: ["!^_"]
            heading_level: 3
markdown_extensions: [fenced_code, tables, toc]
exclude_docs: "*.py"
