name: Apple Silicon

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  metal:
    runs-on: macos-15 # An arm64 runner.
    timeout-minutes: 60
    defaults:
      run:
        shell: bash # Named, it fails a pipeline when any part fails.
    steps:
      - uses: actions/checkout@v4
      - run: make install
      - name: Metal is there
        run: .venv/bin/python -c "import mlx.core as mx; assert mx.metal.is_available()"
      - name: Self-test
        run: .venv/bin/pagefault doctor --self-test | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Tests
        if: ${{ !cancelled() }}
        run: make test
