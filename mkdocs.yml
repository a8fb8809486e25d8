site_name: Stoker
strict: true
use_directory_urls: false # So that site/index.html also opens from a disk.
hooks: [docs/generate.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, CHANGELOG.md]

theme:
  name: material
  font: false # The site loads nothing from another address.
  palette: { primary: blue grey }
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core, registry, plugins/gasifier, plugins/pellet_nir, plugins/torrefaction]
          options:
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false, warn_missing_types: false, warn_unknown_params: false }
            filters: ["!^_"]
            heading_level: 3
            line_length: 90
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_labels: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Guides:
      - plugins.md
      - training.md
      - production.md
      - own-plant.md
      - nir-calibration.md
  - Reference:
      - your-data.md
      - scores-and-intervals.md
      - gasifier.md
      - torrefaction.md
      - pellet-nir.md
      - cubes.md
      - decisions.md
      - registry.md
  - From the source:
      - commands.md
      - python-api.md
      - plugin-reference.md
      - processes.md
      - rules.md
  - The project:
      - benchmarks.md
      - model-format.md
      - architecture.md
      - changelog.md
