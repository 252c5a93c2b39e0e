title: Weight Friction, reproduced
author: the wfcore authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, generated, results, src]
bibtex_bibfiles: [references.bib]

# `wfcore book --repository https://github.com/OWNER/NAME` sets this, for source and Colab buttons.
repository:
  url: ""
  branch: main
  path_to_book: book

# papermill has run the notebooks already. `wfcore book` also supplies the {{ substitutions }}.
execute:
  execute_notebooks: "off"
  stderr_output: remove

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath, substitution]

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon, wfbook.build.theme]
  recursive_update: true
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    copybutton_prompt_is_regexp: true
    copybutton_prompt_text: '>>> |\.\.\. ?'
    default_role: code
    # The reference links to no other project's manual, since the build is offline.
    nitpick_ignore_regex: [["py:.*", ".*"]]
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    html_copy_source: false
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
    # Without these two packages bad TeX shows as an error and does not pass for text.
    mathjax3_config:
      tex:
        packages: { "[-]": [noundefined, noerrors] }
