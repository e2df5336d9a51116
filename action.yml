name: heeded
description: Fail the build when a change or an agent upgrade drops instructions.
inputs:
  fail-on:
    description: The least severity that fails the step (error, warning, info or never).
    default: ""
  probe:
    description: Set to true to measure with the real agents. Do not use it on pull requests from strangers.
    default: "false"
  sarif-file:
    description: Also write the findings to this file as SARIF.
    default: ""
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/heeded"
        "$RUNNER_TEMP/heeded/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
    - shell: bash
      env:
        PYTHON: ${{ runner.temp }}/heeded/bin/python
        FAIL_ON: ${{ inputs.fail-on }}
        PROBE: ${{ inputs.probe }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        options=(--format github --also "markdown=$GITHUB_STEP_SUMMARY")
        if [ -n "$FAIL_ON" ]; then options+=(--fail-on "$FAIL_ON"); fi
        if [ "$PROBE" = true ]; then options+=(--probe); fi
        if [ -n "$SARIF_FILE" ]; then options+=(--also "sarif=$SARIF_FILE"); fi
        "$PYTHON" -I -m heeded check "${options[@]}"
