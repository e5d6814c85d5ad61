# To copy this into your own project, change the lines marked "yours".
name: Conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # yours: git+<the address of xgb-lockstep>
  LOCKSTEP: .

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # yours: also install your engine, and name it in [tool.xgb-lockstep]
      - run: pip install "$LOCKSTEP"
      # The verdict is left to merge, which also fails if a shard wrote no result.
      - run: xgb-lockstep run --suite full --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out shard
        continue-on-error: true
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard/result.json
          if-no-files-found: error
          overwrite: true

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$LOCKSTEP"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: xgb-lockstep merge shards/* --out report
      - if: ${{ !cancelled() }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: xgb-lockstep-report
          path: report
          overwrite: true
