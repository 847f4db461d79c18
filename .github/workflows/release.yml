# Creates a GitHub release from a version tag. CONTRIBUTING.md has the procedure and the optional settings.
name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  executable:
    strategy:
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version-file: .node-version
          package-manager-cache: false
      - run: npm ci --no-audit --ignore-scripts
      - run: node scripts/release/index.ts executable executables
      - run: |
          executable=$(ls executables/*)
          "$executable" check examples/cloudformation/parent.yaml
      - uses: actions/upload-artifact@v6
        with:
          name: executable-${{ matrix.runner }}
          path: executables
          if-no-files-found: error

  # Runs the build tools, so it has no write permission.
  assets:
    needs: executable
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version-file: .node-version
          package-manager-cache: false
      - uses: actions/download-artifact@v7
        with:
          pattern: executable-*
          merge-multiple: true
          path: executables
      - run: npm ci --no-audit
      - run: |
          repository=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          node scripts/release/index.ts notes "$GITHUB_REF_NAME" --repository "$repository" >notes.md
          node scripts/release/index.ts assets --executables executables --repository "$repository"
      - uses: actions/upload-artifact@v6
        with:
          name: assets
          path: |
            release
            notes.md

  github:
    needs: [ci, assets]
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: assets
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: release/*
      - run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --title "$GITHUB_REF_NAME" --notes-file notes.md
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

  npm:
    if: vars.PUBLISH_TO_NPM == 'true'
    needs: github
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: assets
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      # Trusted publishing authenticates with this job's OIDC token.
      - run: npm publish ./release/*.tgz --provenance --access public

  serverless-application-repository:
    if: vars.SAR_ROLE_ARN != '' && vars.SAR_BUCKET != '' && vars.SAR_REGION != ''
    needs: github
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      id-token: write
    env:
      SAM_CLI_TELEMETRY: '0'
      BUCKET: ${{ vars.SAR_BUCKET }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: assets
      - uses: aws-actions/setup-sam@v2
        with:
          use-installer: true
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.SAR_ROLE_ARN }}
          aws-region: ${{ vars.SAR_REGION }}
      - run: |
          unzip release/*-templates.zip -d templates
          aws cloudformation package --template-file templates/sar.yaml --s3-bucket "$BUCKET" --output-template-file packaged.yaml
          sam publish --template packaged.yaml
