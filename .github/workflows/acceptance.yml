# Runs on real AWS, and only when started manually. See docs/acceptance.md for the setup.
name: Acceptance

on:
  workflow_dispatch:
    inputs:
      region:
        description: The Region to run in
        default: us-east-1
        required: true

permissions:
  contents: read

# The last step cleans up after every run in the account, so two runs must not overlap.
concurrency: acceptance

jobs:
  acceptance:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    environment: acceptance
    permissions:
      contents: read
      id-token: write
    env:
      ACCOUNT: ${{ secrets.ACCEPTANCE_ACCOUNT }}
      REGION: ${{ inputs.region }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version-file: .node-version
          cache: npm
      - run: npm ci --no-audit
      - id: credentials
        uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ secrets.ACCEPTANCE_ROLE }}
          aws-region: ${{ inputs.region }}
          role-duration-seconds: 14400
      - run: npm run acceptance -- --account "$ACCOUNT" --region "$REGION"
        timeout-minutes: 170
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: acceptance-report
          path: reports/acceptance.md
      - if: always() && steps.credentials.outcome == 'success'
        run: npm run acceptance -- --account "$ACCOUNT" --region "$REGION" --clean
