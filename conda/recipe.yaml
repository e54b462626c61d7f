# rattler-build build --recipe conda --channel conda-forge
package:
  name: ironpickle
  version: 0.1.0

source:
  path: ..

build:
  script:
    - python -m pip install . --no-build-isolation --no-deps
    # conda-forge lacks the parser's grammar, so the package holds it.
    - env -u PIP_NO_INDEX python -m pip install --no-deps "tree-sitter-cuda>=0.21.1,<0.22"
  python:
    entry_points:
      - ironpickle = ironpickle.__main__:main

requirements:
  build:
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.25
    - ninja
    - patchelf # For the grammar's library.
  host:
    - python
    - pip
    - pybind11 >=2.13.6,<4
    - scikit-build-core >=0.11
    - cereal >=1.3.2
    - dlpack
    - libboost-devel
    - libsodium
    - xxhash
  run:
    - python
    - cloudpickle >=3.1,<3.2
    - ml_dtypes >=0.5
    - tqdm >=4.64
    - numpy >=1.26
    - safetensors >=0.8
    - tree_sitter >=0.25,<1
  ignore_run_exports:
    from_package:
      - xxhash # It is compiled in.

tests:
  - python:
      imports:
        - ironpickle
  - script:
      - python examples/notebook/demo.py
    files:
      source:
        - examples/layers/
        - examples/notebook/
    requirements:
      run:
        - gxx
        - ipykernel
        - nbclient

about:
  summary: cloudpickle for C++
