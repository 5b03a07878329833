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
        # Apple's compiler has no OpenMP of its own. Microsoft's has no vector extensions and too
        # old an OpenMP, so it builds the portable table and runs on one thread.
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: pip install ".[test]"
      - run: fastsvm demo
      - run: pytest -q
      - run: meson setup build -Dpython=false ${{ runner.os == 'Windows' && '--vsenv' || '' }}
      - run: meson test -C build --print-errorlogs
