name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, cc: gcc }
          - { os: ubuntu-24.04-arm, cc: gcc }
          - { os: macos-latest, cc: clang }
          - { os: windows-latest, cc: clang-cl }
          - { os: windows-latest, cc: cl }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      CC: ${{ matrix.cc }}
      SETUP: ${{ startsWith(matrix.os, 'windows') && '--vsenv' || '-Dwerror=true' }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: pip install ".[test]" --config-settings=setup-args="$SETUP"
      - run: fastsvm demo
      - run: pytest -q
      - run: meson setup build -Dpython=false "$SETUP"
      - run: meson test -C build --print-errorlogs
