# Deletes the preview stacks that have failed to delete, every night. Copy it to .github/workflows/ in a repository that
# has eni-janitor among its devDependencies. docs/cli.md has the permissions that the role needs.
name: Sweep previews

on:
  schedule:
    - cron: '17 3 * * *'
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

concurrency: sweep-previews

jobs:
  sweep:
    runs-on: ubuntu-latest
    # The credentials last an hour.
    timeout-minutes: 55
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.SWEEP_ROLE_ARN }}
          aws-region: eu-west-1
      # The job fails on an error or if manual action is required. Exit code 4 means that only draining ENIs remain.
      # `shell: bash` sets pipefail, so that tee does not hide the exit code.
      - shell: bash
        run: |
          npm exec --no -- eni-janitor sweep --stacks 'pr-*' --retry-delete --wait 20m --yes --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY" || test $? -eq 4
