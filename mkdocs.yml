site_name: morphosphere
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  # Anchors as GitHub makes them, so that links work in both places.
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
hooks: [docs/api.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            merge_init_into_class: true
            show_source: false
            show_signature_annotations: true
nav:
  - Start:
      - index.md
      - other-programs.md
      - tutorials/raw-scans.md
      - tutorials/hippocampus.md
      - tutorials/longitudinal.md
      - tutorials/odf.md
  - Running a study:
      - inputs.md
      - running.md
      - outputs.md
      - reports.md
      - figures.md
      - tables.md
      - atlases.md
      - minimal.md
      - large-studies.md
      - clusters.md
      - containers.md
      - reproducing.md
  - Statistics:
      - statistics.md
      - formulas.md
      - cohort.md
      - joint.md
      - longitudinal.md
      - norms.md
      - reliability.md
      - glm.md
  - Methods:
      - methods.md
      - cortical-measures.md
      - spherical-mapping.md
      - subcortex.md
      - shape-statistics.md
      - label-maps.md
      - built-in-model.md
      - segmentation.md
      - parcellation.md
      - diffusion.md
      - fibres.md
      - odf-groups.md
      - manifolds.md
      - registration.md
  - Reference:
      - python.md
      - limits.md
      - provenance.md
      - benchmarks.md
      - development.md
