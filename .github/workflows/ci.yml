name: CI

on:
  push:
    branches: [main]
  pull_request:
  # The jobs that an external release can break run only on this schedule, or manually.
  schedule:
    - cron: '17 5 * * 1'
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

env:
  AWS_EC2_METADATA_DISABLED: 'true'
  CDK_DISABLE_CLI_TELEMETRY: 'true'

jobs:
  # The parts of .ci/run, in parallel.
  ci:
    name: ${{ matrix.part }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        part: [tests, package, lint, demos]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # The tests build earlier releases from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v6
        with:
          node-version-file: .node-version
          cache: npm
      - run: bash .ci/run ${{ matrix.part }}

  newest-cdk:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version-file: .node-version
          cache: npm
      - run: npm ci --no-audit --ignore-scripts
      - run: npm install --no-audit --no-save --ignore-scripts aws-cdk-lib@latest aws-cdk@latest constructs@latest
      - run: npm test

  interop:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    defaults:
      run:
        # A login shell has micromamba's environment on its PATH.
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: peers
          condarc: 'channels: [conda-forge]'
          create-args: nodejs=26 terraform terraform-provider-aws awscli moto aws-sam-translator pyyaml pip
      - run: pip install cfn-lint
      - run: npm ci --no-audit
      - run: npm run test:interop
