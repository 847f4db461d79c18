name: Bug report
description: A stack did not delete, a diagnosis was wrong, or AWS behaved differently from the simulator.
body:
  - type: markdown
    attributes:
      value: >-
        If eni-janitor modified a resource that was in use, report it privately as SECURITY.md describes.
        Reports contain account IDs and resource names. Replace any that you do not want to publish.
  - type: textarea
    id: behavior
    attributes:
      label: What happened, and what did you expect?
      description: Include the command, or the DELETE_FAILED reason from the stack's events.
    validations:
      required: true
  - type: input
    id: version
    attributes:
      label: Version
      description: The output of `eni-janitor --version`.
    validations:
      required: true
  - type: dropdown
    id: entry-point
    attributes:
      label: Entry point
      options: [CDK construct, protect or a template, Serverless plugin, Safety net, CLI, eni-janitor/testing]
    validations:
      required: true
  - type: textarea
    id: report
    attributes:
      label: Diagnostic output
      description: >-
        The output of `eni-janitor explain --stack NAME --json`, which is read-only, or `reports/acceptance.md` from an
        acceptance run. For a problem in `check` or `protect`, the smallest template that shows it.
      render: text
    validations:
      required: true
