# In a clone: conda env create -f environment.yml && conda activate wfcore && wfcore book
name: wfcore
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - filelock
  - ipykernel
  - jinja2
  - joblib>=1.4
  - jupyter-book>=1.0.4,<2
  - matplotlib-base>=3.8
  - mpmath
  - pandas>=2.1
  - papermill>=2.6
  - psutil
  - pytorch>=2.9
  - safetensors>=0.4
  - scipy
  - seaborn>=0.13
  - sympy>=1.13
  - tabulate
  - torchvision>=0.24
  - tqdm
  - typer>=0.15
  - pip
  - pip:
      - -e .[book]
