name: vbisect
description: Find the dependency release that breaks the tests, and keep an issue or a comment up to date
branding:
  icon: git-commit
  color: red

inputs:
  command:
    description: The vbisect command, such as blame, upgrade or bounds
    default: blame
  args:
    description: Its arguments. They are split into words as by a shell, and nothing in them is expanded
    default: ""
  token:
    description: The token for the issue or the comment. Only the last step has it
    default: ${{ github.token }}

outputs:
  result:
    description: green, red, unclear or error
    value: ${{ steps.run.outputs.result }}
  report:
    description: The path of the JSON report, if there is one
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install vbisect
      id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/install-action"'

    - name: Run vbisect
      id: run
      shell: bash
      env:
        VBISECT_PYTHON: ${{ steps.install.outputs.python }}
        VBISECT_COMMAND: ${{ inputs.command }}
        VBISECT_ARGS: ${{ inputs.args }}
      run: '"$VBISECT_PYTHON" -I -m vbisect.action run'

    - name: Publish the report
      shell: bash
      env:
        VBISECT_PYTHON: ${{ steps.install.outputs.python }}
        VBISECT_COMMAND: ${{ inputs.command }}
        VBISECT_ARGS: ${{ inputs.args }}
        VBISECT_FOLDER: ${{ steps.run.outputs.folder }}
        VBISECT_TOKEN: ${{ inputs.token }}
      run: '"$VBISECT_PYTHON" -I -m vbisect.action publish'
