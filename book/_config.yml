title: Weight Friction, reproduced
author: the wfcore authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, generated, results]
bibtex_bibfiles: [references.bib]

# papermill has run the notebooks already. `wfcore book` also supplies the {{ substitutions }}.
execute:
  execute_notebooks: "off"
  stderr_output: remove

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath, substitution]

sphinx:
  extra_extensions: [sphinx-mathjax-offline, wfcore.publishing.theme]
  recursive_update: true
  config:
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
    # Without these two packages bad TeX shows as an error and does not pass for text.
    mathjax3_config:
      tex:
        packages: { "[-]": [noundefined, noerrors] }
