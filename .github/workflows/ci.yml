name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: PostgreSQL 14 to 18
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # The crash tests leave orphans, which something must reap.
      options: --init
    timeout-minutes: 40
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - name: Keep the logs
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: |
            build/suites/
            build/*/server.log
            build/*/*/regression.diffs
            build/*/tap/
