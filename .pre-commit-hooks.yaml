- id: eni-janitor-check
  name: eni-janitor check
  description: Finds what will make a CloudFormation stack hang or fail to delete.
  # Uses the project's installed package. pre-commit installs a node hook globally from git, where npm omits the build tools.
  language: system
  entry: npm exec --no -- eni-janitor check
  # A change to one template can break a template that nests it, so the hook checks directories and not the changed files.
  args: [.]
  pass_filenames: false
  files: (?i)\.(ya?ml|json|template|cfn?|cform|txt)$
